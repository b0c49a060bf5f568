// Copies whose output alternates between the short rows of two sources: pixels that `concat` joins on their
// channels, or that `pad` gives more. Taking a row of each in turn writes the output once and in order,
// instead of twice with gaps.
#pragma once

#include <optional>

#include "nnkern/kernels/copy/bound_copy.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

class BoundJoin {
 public:
  /// Copies the inputs numbered `input` and `input + 1` into `parts` of the output, if their strides suit.
  static std::optional<BoundJoin> of_inputs(const Call& call, int input, const AnyView (&parts)[2]) {
    const std::optional<Part> first = part_of(call, input, parts[0]);
    const std::optional<Part> second = first ? part_of(call, input + 1, parts[1]) : first;
    if (!second || second->rows != first->rows) return {};
    return BoundJoin(*first, *second);
  }

  /// Copies the only input, and fills up the output with a real value, if the strides suit. The output is
  /// longer only along `axis`.
  static std::optional<BoundJoin> padded(const Call& call, int axis, double real) {
    const AnyView& y = call.y;
    const Index size = element_size(y.type());
    const Index kept = call.x[0].shape()[axis];
    const Index row_bytes = y.shape()[axis] * size;
    const std::optional<Part> copied = part_of(call, 0, y.slice(axis, 0, kept));
    if (!copied || y.strides()[axis] != 1 || copied->bytes != kept * size || row_bytes > longest_row)
      return {};
    // The fill takes at least a whole vector. It goes first, so that the copy covers what is too much.
    Part fill = *copied;
    fill.source = from_value;
    fill.bytes = std::max(row_bytes - copied->bytes, move_bytes);
    fill.to_offset = row_bytes - fill.bytes;
    BoundJoin join(fill, *copied);
    for (Index at = 0; at < move_bytes; at += size)
      store_real(y.type(), join.values_ + at, real, y.quantization().scale, y.quantization().zero_point);
    return join;
  }

  void run(const Frame& frame) const {
    const Index rows = parts_[0].rows;
    const int workers = workers_for(frame.threads.count, rows * (parts_[0].bytes + parts_[1].bytes) / 12);
    run_ranges(frame.threads, workers, rows, [&](Index begin, Index end, int /*worker*/) {
      parts_[0].source == from_value ? copy<true>(frame, begin, end) : copy<false>(frame, begin, end);
    });
  }

 private:
  static constexpr Index longest_row = 1024;  ///< beyond it, the gaps cost nothing

  /// Rows of one source, each of at least `move_bytes`.
  struct Part {
    int source;
    Index rows;
    Index bytes;
    Index to_offset;
    Index to_stride;
    Index from_stride;
  };

  BoundJoin(const Part& first, const Part& second) : parts_{first, second} {}

  static std::optional<Part> part_of(const Call& call, int input, const AnyView& to) {
    const AnyConstView& x = call.x[to_size(input)];
    if (x.shape().elements() == 0 || x.quantization() != to.quantization()) return {};
    LoopNest<2> nest = nest_of(x, to);
    nest.simplify();
    const auto run = nest.axis(0);
    const auto rows = nest.axis(1);
    const Index size = element_size(x.type());
    const Index bytes = run.extent * size;
    if (nest.rank() != 2 || run.stride[0] != size || run.stride[1] != size || bytes < move_bytes ||
        bytes > longest_row)
      return {};
    return Part{.source = input,
                .rows = rows.extent,
                .bytes = bytes,
                .to_offset = offset_in(call.y, to),
                .to_stride = rows.stride[0],
                .from_stride = rows.stride[1]};
  }

  template <bool Fills>
  NNKERN_KERNEL void copy(const Frame& frame, Index begin, Index end) const {
    const Part parts[] = {parts_[0], parts_[1]};
    const Byte* const x[] = {frame.x[parts[Fills ? 1 : 0].source], frame.x[parts[1].source]};
    const auto values = load<MoveVector>(values_);
    Byte* const y = frame.y;
    for (Index row = begin; row < end; ++row) {
      unroll<2>([&](int k) NNKERN_LAMBDA {
        const Byte* const from = x[k] + row * parts[k].from_stride;
        Byte* const to = y + parts[k].to_offset + row * parts[k].to_stride;
        const auto move = [&](Index at) NNKERN_LAMBDA {
          store(to + at, Fills && k == 0 ? values : load<MoveVector>(from + at));
        };
        const Index last = parts[k].bytes - move_bytes;
        for (Index at = 0; at < last; at += move_bytes) move(at);
        move(last);
      });
    }
  }

  std::array<Part, 2> parts_;
  alignas(std::int64_t) Byte values_[move_bytes] = {};  ///< copies of the stored value of a fill
};

}  // namespace nnkern::detail::inline NNKERN_ISA
