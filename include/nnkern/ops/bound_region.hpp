// Any region of any operator's output, computed on the calling thread.
//
// The descriptor says which axis of the output each axis of an input follows. A region is then the same
// operator on slices of its inputs, with the padding that is left of it, and so no kernel has to know about
// regions. Along an axis that no input follows, such as that of a softmax, all outputs are computed into
// scratch, and those that are wanted are copied.
//
// 8-bit results and quantised weighted sums have the bits of the whole output. Others agree within rounding,
// since a smaller job may be summed in another order. `Prepared::row_unit` tells when they have them too.
#pragma once

#include "nnkern/ops/bound_operator.hpp"
#include "nnkern/ops/copy.hpp"

namespace nnkern::detail {

inline AnyConstView slice_to(AnyConstView view, const Region& region) {
  for (int axis = 0; axis < view.rank(); ++axis)
    view = view.slice(axis, region.begin[axis], region.begin[axis] + region.extents[axis]);
  return view;
}

class BoundRegion {
 public:
  /// For a checked call, and a region of its output that is not empty.
  static Result<BoundRegion> bind(Operation operation, const Call& call, const Region& wanted) {
    BoundRegion region;
    const Region computed = computable(operation, call, wanted);
    std::vector<AnyConstView> x;
    std::optional<Padding> padding;
    for (std::size_t input = 0; input < call.x.size(); ++input) {
      region.read_.push_back(read_for(operation, call, input, computed, padding));
      x.push_back(slice_to(call.x[input], region.read_.back()));
      if (input < operation.first_packed()) region.x_offsets_.push_back(offset_in(call.x[input], x.back()));
    }
    if (padding) *operation.padding() = *padding;

    const AnyConstView target = slice_to(call.y, wanted);
    region.y_offset_ = offset_in(call.y, target);
    const AnyView y = computed == wanted ? writable(target)
                                         : phantom(target.type(), computed.extents, target.quantization());
    const Call part{.x = x,
                    .y = y,
                    .prepared = call.prepared,
                    .whole = cuts_rows_alone(call, computed, operation.layout) ? &call.y.shape() : nullptr};
    Result<BoundOperator> bound = BoundOperator::bind(operation, part);
    NNKERN_TRY(bound);
    region.compute_ = std::move(*bound);
    region.scratch_bytes_ = region.compute_.scratch_bytes();
    if (computed == wanted) return region;

    Region inner = wanted;
    for (int axis = 0; axis < inner.begin.size(); ++axis) inner.begin[axis] -= computed.begin[axis];
    const AnyConstView kept = slice_to(y, inner);
    Result<BoundOperator> copy = BoundOperator::bind({entry::describe<CopyOp>(), CopyParams{}},
                                                     {.x = {&kept, 1}, .y = writable(target)});
    NNKERN_TRY(copy);
    region.draft_offset_ = aligned_size(region.scratch_bytes_);
    region.kept_offset_ = region.draft_offset_ + offset_in(y, kept);
    region.scratch_bytes_ =
        size_sum(region.draft_offset_, size_product({y.shape().elements(), element_size(y.type())}));
    region.copy_ = std::move(*copy);
    return region;
  }

  /// All that is read of an input.
  const Region& input_region(std::size_t input) const { return read_[input]; }

  Index scratch_bytes() const { return scratch_bytes_; }

  /// The operator that takes the first elements of the regions. It computes just what is wanted if each axis
  /// that was cut is one that an input follows. It serves any other region with the same extents and padding.
  const BoundOperator& on_slices() const { return compute_; }

  /// `y` and `x` point at the first elements of the whole tensors, of which only the regions have to exist.
  /// At most `most_inputs` are not packed.
  void run(Byte* y, const Byte* const* x, Byte* scratch) const {
    std::array<const Byte*, most_inputs> inputs{};
    for (std::size_t i = 0; i < x_offsets_.size(); ++i) inputs[i] = x[i] + x_offsets_[i];
    Frame frame{.y = copy_ ? scratch + draft_offset_ : y + y_offset_, .x = inputs.data(), .scratch = scratch};
    compute_.run(frame);
    if (!copy_) return;
    inputs[0] = scratch + kept_offset_;
    frame.y = y + y_offset_;
    copy_->run(frame);
  }

 private:
  /// A phantom like `view`, with room for the elements that negative strides put before the first.
  static AnyView writable(const AnyConstView& view) {
    const Index before = -reach_of(view.shape(), view.strides()).lowest;
    return phantom(view.type(), view.shape(), view.strides(), view.quantization(), before);
  }

  /// Whether the region is a band of a convolution's output that the whole one's algorithm can compute.
  static bool cuts_rows_alone(const Call& call, const Region& region, Layout layout) {
    const Index unit = call.prepared != nullptr ? call.prepared->row_unit(call.y.shape()) : 0;
    const int columns = row_axis(layout) + 1;
    return unit > 0 && region.extents[columns] == call.y.shape()[columns];
  }

  /// The indices from the first that the region's windows cover to just past the last, padding included.
  static std::pair<Index, Index> covered(const AxisSource& source, const Region& region) {
    const Index first = region.begin[source.output_axis] * source.stride - source.before;
    return {first, first + (region.extents[source.output_axis] - 1) * source.stride + source.span};
  }

  /// `wanted`, grown along the axes that cannot be cut there: those that no input follows, and those along
  /// which it would read only padding.
  static Region computable(const Operation& operation, const Call& call, const Region& wanted) {
    Region region = Region::whole(call.y.shape());
    for (std::size_t input = 0; input < call.x.size(); ++input) {
      for (int axis = 0; axis < call.x[input].rank(); ++axis) {
        const AxisSource source = operation.source(call, input, axis);
        if (source.output_axis == AxisSource::none) continue;
        const auto [first, end] = covered(source, wanted);
        if (end <= 0 || first >= call.x[input].shape()[axis]) continue;
        region.begin[source.output_axis] = wanted.begin[source.output_axis];
        region.extents[source.output_axis] = wanted.extents[source.output_axis];
      }
    }
    return region;
  }

  /// What `computed` reads of an input. Where windows slide, it sets the padding that they need around that.
  static Region read_for(Operation& operation, const Call& call, std::size_t input, const Region& computed,
                         std::optional<Padding>& padding) {
    Region read = Region::whole(call.x[input].shape());
    for (int axis = 0; axis < read.extents.size(); ++axis) {
      const AxisSource source = operation.source(call, input, axis);
      const int output_axis = source.output_axis;
      if (output_axis == AxisSource::none || computed.extents[output_axis] == call.y.shape()[output_axis])
        continue;
      const auto [first, end] = covered(source, computed);
      const Index size = read.extents[axis];
      read.begin[axis] = std::max<Index>(first, 0);
      read.extents[axis] = std::min(end, size) - read.begin[axis];
      if (operation.padding() == nullptr || !is_spatial(operation.layout, axis)) continue;
      if (!padding) padding = *operation.padding();
      const bool rows = axis == row_axis(operation.layout);
      (rows ? padding->top : padding->left) = read.begin[axis] - first;
      Index& after = rows ? padding->bottom : padding->right;
      after = std::clamp<Index>(end - size, 0, after);
    }
    return read;
  }

  std::vector<Region> read_;
  std::vector<Index> x_offsets_;  ///< in bytes, like the others
  Index y_offset_ = 0;
  Index scratch_bytes_ = 0;
  BoundOperator compute_;
  std::optional<BoundOperator> copy_;  ///< if more is computed than is wanted
  Index draft_offset_ = 0;             ///< of all that is computed then, in scratch
  Index kept_offset_ = 0;              ///< and of the part that is wanted
};

}  // namespace nnkern::detail
