// Operators that only move elements.
#include <numeric>

#include "elements.hpp"
#include "operation.hpp"

namespace nnkern::tflite {
namespace {

Value reshaped(const Operation& op, const Value& x, const Shape& shape) {
  if (shape.rank() > max_rank) op.unsupported(fmt::format("to a rank above {}", max_rank));
  return op.graph.reshape(x, {shape}, op.named());
}

Value with_unit_axis(const Operation& op, const Value& x, Index axis) {
  std::vector<Index> shape(x.shape().begin(), x.shape().end());
  shape.insert(shape.begin() + op.axis_within(axis, x.shape().size() + 1), 1);
  return reshaped(op, x, Shape(shape));
}

/// Bit d of `axes` removes axis d.
Value without_axes(const Operation& op, const Value& x, unsigned axes) {
  Shape shape;
  for (int axis = 0; axis < x.shape().size(); ++axis) {
    if (((axes >> axis) & 1U) == 0) shape.push_back(x.shape()[axis]);
  }
  return reshaped(op, x, shape);
}

Values shape_of(const Operation& op) {
  const Shape shape = op.input(0).shape();
  return {op.integer_constant({shape.begin(), shape.end()}, {shape.size()})};
}

/// The second input counts only if it is a list. Early models wrote a scalar's shape as [0].
Values reshape(const Operation& op) {
  const Value x = op.input(0);
  if (op.has_input(1) && op.slot(1).tensor.shape.size() == 1)
    return {reshaped(op, x, Shape(op.integers(1, "shape", 8)))};
  const auto& listed_shape = listed(op.options<schema::Reshape>().shape());
  if (listed_shape.size() > max_rank) op.unsupported(fmt::format("to a rank above {}", max_rank));
  const Shape shape(listed_shape);
  return {reshaped(op, x, shape == Shape{0} && x.shape().elements() == 1 ? Shape{} : shape)};
}

Values squeeze(const Operation& op) {
  const Value x = op.input(0);
  const auto& given = listed(op.options<schema::Squeeze>().axes());
  if (given.size() > 8) op.malformed(fmt::format("there are {} axes, expected at most 8", given.size()));
  unsigned axes = 0;
  for (const std::int32_t axis : given) axes |= 1U << op.axis_within(axis, x.shape().size());
  for (int axis = 0; given.size() == 0 && axis < x.shape().size(); ++axis)
    axes |= (x.shape()[axis] == 1 ? 1U : 0U) << axis;
  return {without_axes(op, x, axes)};
}

Values expand_dims(const Operation& op) {
  return {with_unit_axis(op, op.input(0), op.exactly(1, 1, "axis")[0])};
}

Values transpose(const Operation& op) {
  return {op.graph.permute(op.input(0), {Indices(op.integers(1, "order"))}, op.named())};
}

Values split_evenly(const Operation& op, const Value& x, int axis) {
  const Index size = x.shape()[axis] / static_cast<Index>(op.outputs());
  return op.graph.split(x, {std::vector<Index>(op.outputs(), size), axis}, op.named());
}

Values split(const Operation& op) {
  const Value x = op.input(1);
  return split_evenly(op, x, op.axis_within(op.exactly(1, 0, "axis")[0], x.shape().size()));
}

Values split_by_sizes(const Operation& op) {
  const Value x = op.input(0);
  SplitParams params{op.exactly(op.outputs(), 1, "list of sizes"),
                     op.axis_within(op.exactly(1, 2, "axis")[0], x.shape().size())};
  if (const auto open = std::find(params.sizes.begin(), params.sizes.end(), -1); open != params.sizes.end()) {
    *open = x.shape()[params.axis] - std::accumulate(params.sizes.begin(), params.sizes.end(), Index{1});
  }
  return op.graph.split(x, params, op.named());
}

Values unpack(const Operation& op) {
  const Value x = op.input(0);
  const int axis = op.axis_within(op.options<schema::Unpack>().axis(), x.shape().size());
  Values parts = split_evenly(op, x, axis);
  for (Value& part : parts) part = without_axes(op, part, 1U << axis);
  return parts;
}

Values concat(const Operation& op) {
  const auto& options = op.options<schema::Concatenation>();
  op.require_no_clamp(options.fused());
  Values parts;
  for (std::size_t i = 0; i < op.inputs(); ++i) parts.push_back(op.input(i));
  return {op.graph.concat(parts, {options.axis()}, op.result())};
}

Values pack(const Operation& op) {
  const int axis = op.options<schema::Pack>().axis();
  Values parts;
  for (std::size_t i = 0; i < op.inputs(); ++i) parts.push_back(with_unit_axis(op, op.input(i), axis));
  return {op.graph.concat(parts, {axis}, op.result())};
}

/// Takes every axis whole.
StridedSliceParams open_slice(const Shape& x) {
  return {Indices(x), Indices(x), Indices(std::vector<Index>(static_cast<std::size_t>(x.size()), 1)), ~0U,
          ~0U};
}

/// The lists have an entry for each term between NumPy's brackets, which may be `...` or `None`.
Values strided_slice(const Operation& op) {
  const auto& options = op.options<schema::StridedSlice>();
  const Value x = op.input(0);
  const std::vector<Index> begin = op.integers(1, "begin", std::size_t{2} * max_rank);
  const std::vector<Index> end = op.exactly(begin.size(), 2, "end");
  const std::vector<Index> stride = op.exactly(begin.size(), 3, "stride");
  const std::uint32_t terms = (1U << begin.size()) - 1;
  const int indexed = std::popcount(terms & ~options.ellipsis_mask() & ~options.new_axis_mask());
  if (indexed > x.shape().size() || std::popcount(terms & options.ellipsis_mask()) > 1) {
    op.malformed(fmt::format("{} indices do not fit the shape {}", begin.size(), x.shape()));
  }
  StridedSliceParams params = open_slice(x.shape());
  std::vector<int> new_axes;
  int axis = 0;
  for (std::size_t term = 0; term < begin.size(); ++term) {
    const auto bit = [&](std::uint32_t mask) { return (mask >> term) & 1U; };
    if (bit(options.ellipsis_mask()) != 0) {
      axis += x.shape().size() - indexed;
    } else if (bit(options.new_axis_mask()) != 0) {
      new_axes.push_back(axis - std::popcount(params.shrink_mask) + static_cast<int>(new_axes.size()));
    } else {
      params.begin[axis] = begin[term];
      // Unlike the operator, TFLite lets an open beginning apply to an axis that it shrinks.
      if (bit(options.begin_mask() & options.shrink_mask()) != 0)
        params.begin[axis] = stride[term] > 0 ? 0 : -1;
      params.end[axis] = end[term] + (options.end_is_offset() ? begin[term] : 0);
      params.stride[axis] = stride[term];
      params.begin_mask ^= bit(~options.begin_mask()) << axis;
      params.end_mask ^= bit(~options.end_mask()) << axis;
      params.shrink_mask |= bit(options.shrink_mask()) << axis;
      ++axis;
    }
  }
  Value y = op.graph.strided_slice(x, params, op.named());
  for (const int added : new_axes) y = y.valid() ? with_unit_axis(op, y, added) : y;
  return {y};
}

/// A size of -1 reaches the end.
Values slice(const Operation& op) {
  const Value x = op.input(0);
  const auto rank = static_cast<std::size_t>(x.shape().size());
  const Indices begin(op.exactly(rank, 1, "begin"));
  const Indices size(op.exactly(rank, 2, "size"));
  Indices end;
  for (int axis = 0; axis < begin.size(); ++axis) {
    end.push_back(size[axis] == -1 ? x.shape()[axis] : begin[axis] + size[axis]);
    if (begin[axis] < 0 || end[axis] < begin[axis] || end[axis] > x.shape()[axis]) {
      op.malformed(fmt::format("begin {} and size {} leave the shape {}", begin, size, x.shape()));
    }
  }
  return {op.graph.strided_slice(x, {begin, end}, op.named())};
}

Values reverse(const Operation& op) {
  const Value x = op.input(0);
  StridedSliceParams params = open_slice(x.shape());
  for (const Index axis : op.integers(1, "list of axes"))
    params.stride[op.axis_within(axis, x.shape().size())] = -1;
  return {op.graph.strided_slice(x, params, op.named())};
}

double pad_value(const Operation& op) {
  const TensorEntry& tensor = op.slot(2).tensor;
  if (tensor.data == nullptr) op.unsupported("whose value is not constant");
  if (tensor.shape.elements() != 1)
    op.malformed(fmt::format("the value has shape {}, expected one element", tensor.shape));
  return real_element(tensor.view(), 0);
}

Values pad(const Operation& op) {
  const Value x = op.input(0);
  const std::vector<Index> sides = op.exactly(2 * static_cast<std::size_t>(x.shape().size()), 1, "padding");
  PadParams params;
  for (std::size_t i = 0; i < sides.size(); ++i)
    (i % 2 == 0 ? params.before : params.after).push_back(sides[i]);
  if (op.code == schema::Code::MIRROR_PAD) {
    params.mode = op.options<schema::MirrorPad>().symmetric() ? PadMode::Symmetric : PadMode::Reflect;
  } else if (op.has_input(2)) {
    params.value = pad_value(op);
  }
  return {op.graph.pad(x, params, op.named())};
}

/// Both directions between space and batch. A tensor of rank 3 is an image of width 1.
Values trade_with_batch(const Operation& op) {
  const bool flat = op.input(0).shape().size() == 3;
  const Value x = flat ? with_unit_axis(op, op.input(0), 2) : op.input(0);
  std::vector<Index> block = op.exactly(flat ? 1 : 2, 1, "block");
  std::vector<Index> sides = op.exactly(flat ? 2 : 4, 2, "padding or crops");
  block.resize(2, 1);
  sides.resize(4, 0);
  const Padding edges{sides[0], sides[1], sides[2], sides[3]};
  const Value y = op.code == schema::Code::BATCH_TO_SPACE_ND
                      ? op.graph.batch_to_space<NHWC>(x, {{block[0], block[1]}, edges}, op.named())
                      : op.graph.space_to_batch<NHWC>(x, {{block[0], block[1]}, edges}, op.named());
  return {flat ? without_axes(op, y, 1U << 2) : y};
}

Values depth_to_space(const Operation& op) {
  return {op.graph.depth_to_space<NHWC>(op.input(0), {op.options<schema::DepthToSpace>().block_size()},
                                        op.named())};
}

Values space_to_depth(const Operation& op) {
  return {op.graph.space_to_depth<NHWC>(op.input(0), {op.options<schema::SpaceToDepth>().block_size()},
                                        op.named())};
}

}  // namespace

Mapping movement_mapping(schema::Code code) {
  using enum schema::Code;
  switch (code) {
    case SHAPE: return shape_of;
    case RESHAPE: return reshape;
    case SQUEEZE: return squeeze;
    case EXPAND_DIMS: return expand_dims;
    case TRANSPOSE: return transpose;
    case SPLIT: return split;
    case SPLIT_V: return split_by_sizes;
    case UNPACK: return unpack;
    case CONCATENATION: return concat;
    case PACK: return pack;
    case STRIDED_SLICE: return strided_slice;
    case SLICE: return slice;
    case REVERSE_V2: return reverse;
    case PAD:
    case PADV2:
    case MIRROR_PAD: return pad;
    case BATCH_TO_SPACE_ND:
    case SPACE_TO_BATCH_ND: return trade_with_batch;
    case DEPTH_TO_SPACE: return depth_to_space;
    case SPACE_TO_DEPTH: return space_to_depth;
    default: return nullptr;
  }
}

}  // namespace nnkern::tflite
