// Binds copies and fills of parts of an operator's output. A `Copier` is `StridedCopy`, or `Move` (move.hpp)
// for the operators that do nothing else.
#pragma once

#include "nnkern/core/bound.hpp"
#include "nnkern/kernels/copy/strided_copy.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// Where a copy reads, if not from the input of that number.
inline constexpr int from_output = -1;
inline constexpr int from_value = -2;

template <class Copier>
struct BoundCopy {
  void run(const Frame& frame) const {
    const Byte* const from = source >= 0             ? frame.x[source]
                             : source == from_output ? frame.y
                                                     : reinterpret_cast<const Byte*>(&value);
    copier.run(frame.y + to_offset, from + from_offset, frame.threads);
  }

  int source = 0;
  Index from_offset = 0;  ///< in bytes
  Index to_offset = 0;
  std::int64_t value = 0;  ///< one stored element
  Copier copier;
};

/// A copy of one short run of an input, such as a stream's state. Walking a nest would take longer than it
/// does.
struct ShortCopy {
  static constexpr Index most_bytes = 1024;

  void run(const Frame& frame) const {
    copy_bytes(frame.y + to_offset, frame.x[source] + from_offset, bytes);
  }

  int source = 0;
  Index from_offset = 0;
  Index to_offset = 0;
  Index bytes = 0;
};

/// Copies `from`, a view of the input numbered `source` or of the output, to `to`, a view of the output.
template <class Copier>
void emit_copy(const Call& call, int source, const AnyConstView& from, const AnyView& to, Emit emit) {
  if (to.shape().elements() == 0) return;
  const AnyConstView& whole =
      source == from_output ? static_cast<const AnyConstView&>(call.y) : call.x[to_size(source)];
  if (const Index bytes = size_product({to.shape().elements(), element_size(to.type())});
      bytes <= ShortCopy::most_bytes && source >= 0 && from.contiguous() && to.contiguous()) {
    return emit(Bound(ShortCopy{.source = source,
                                .from_offset = offset_in(whole, from),
                                .to_offset = offset_in(call.y, to),
                                .bytes = bytes}));
  }
  emit(Bound(BoundCopy<Copier>{.source = source,
                               .from_offset = offset_in(whole, from),
                               .to_offset = offset_in(call.y, to),
                               .copier = Copier(nest_of(from, to), element_size(to.type()))}));
}

/// Fills `to`, a view of the output, with a real value that is rounded into the type. It asks for
/// `scratch_bytes` on behalf of the work that follows.
template <class Copier>
void emit_fill(const Call& call, double real, const AnyView& to, Emit emit, Index scratch_bytes = 0) {
  if (to.shape().elements() == 0) return;
  LoopNest<2> nest;
  for (int axis = to.rank() - 1; axis >= 0; --axis) nest.wrap(to.shape()[axis], {byte_stride(to, axis), 0});
  BoundCopy<Copier> fill{.source = from_value,
                         .to_offset = offset_in(call.y, to),
                         .copier = Copier(nest, element_size(to.type()))};
  store_real(to.type(), &fill.value, real, to.quantization().scale, to.quantization().zero_point);
  emit(Bound(fill, scratch_bytes));
}

/// For an output of its input's shape and type.
inline void bind_copy(const Call& call, Emit emit) {
  emit_copy<StridedCopy>(call, 0, call.x[0], call.y, emit);
}

}  // namespace nnkern::detail::inline NNKERN_ISA
