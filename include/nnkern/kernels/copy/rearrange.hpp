// The operators that copy their inputs in another order: `permute`, `strided_slice`, `split` and `concat`.
#pragma once

#include "nnkern/kernels/copy/join.hpp"
#include "nnkern/kernels/copy/move.hpp"
#include "nnkern/kernels/elementwise/convert.hpp"
#include "nnkern/spec/movement.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

inline void bind_permute(const PermuteParams& params, const Call& call, Emit emit) {
  emit_copy<Move>(call, 0, call.x[0].permute(params.order), call.y, emit);
}

inline void bind_strided_slice(const StridedSliceParams& params, const Call& call, Emit emit) {
  const AnyConstView& x = call.x[0];
  const AnyView& y = call.y;
  const AnyConstView from = strided_slice_view(x, params);
  // What the slice skips along the last axis belongs to x, if that has no gaps of its own. It can then be
  // read as whole vectors, from which every second or fourth value is picked.
  if (const int last = x.rank() - 1;
      last >= 0 && x.strides()[last] == 1 && ((params.shrink_mask >> last) & 1U) == 0) {
    const int axis = y.rank() - 1;
    const Index size = element_size(y.type());
    const BoxKernel kernel = interleaving_kernel<Interleaving::Sample>(size, from.strides()[axis]);
    if (kernel != nullptr && y.strides()[axis] == 1 && y.shape()[axis] * size > 8) {
      LoopNest<2> rows = nest_of(from.slice(axis, 0, 1), y.slice(axis, 0, 1));
      rows.simplify();
      const Move move(kernel, {y.shape()[axis], {size, byte_stride(from, axis)}}, size, rows);
      return emit(Bound(BoundCopy<Move>{.from_offset = offset_in(x, from), .copier = move}));
    }
  }
  emit_copy<Move>(call, 0, from, y, emit);
}

inline void bind_split_part(const SplitPart& part, const Call& call, Emit emit) {
  emit_copy<Move>(call, 0, call.x[0].slice(part.axis, part.begin, part.begin + part.size), call.y, emit);
}

inline void bind_concat(const ConcatParams& params, const Call& call, Emit emit) {
  const int axis = normal_axis(params.axis, call.y.rank());
  Index end = 0;
  for (int input = 0; input < std::ssize(call.x); ++input) {
    const AnyConstView& x = call.x[to_size(input)];
    end += x.shape()[axis];
    const AnyView part = call.y.slice(axis, end - x.shape()[axis], end);
    if (input + 1 < std::ssize(call.x)) {
      const Index next_end = end + call.x[to_size(input + 1)].shape()[axis];
      if (const auto join = BoundJoin::of_inputs(call, input, {part, call.y.slice(axis, end, next_end)})) {
        emit(Bound(*join, 0, "join"));
        end = next_end;
        ++input;
        continue;
      }
    }
    if (x.quantization() == part.quantization()) {
      emit_copy<Move>(call, input, x, part, emit);
    } else if (part.shape().elements() > 0) {
      const auto convert = x.type() == QSymm16 ? conversion<Storage::Quant16, Storage::Quant16>
                                               : conversion<Storage::Quant8, Storage::Quant8>;
      emit(Bound(PartConversion{input, offset_in(call.y, part), convert(x, part, {})}));
    }
  }
}

}  // namespace nnkern::detail::inline NNKERN_ISA
