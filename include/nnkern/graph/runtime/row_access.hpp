// Which rows of its operands a step needs for some rows of its output. Steps that can tell may join a chain.
#pragma once

#include "nnkern/graph/runtime/program.hpp"

namespace nnkern::detail::graph {

/// The operands of a step's own operator, as its descriptor knows them. Followers' are left out, and a
/// weighted layer has its weights back.
inline std::vector<AnyConstView> own_inputs(const Step& step) {
  std::vector<AnyConstView> x(step.layer.has_weights() ? 1 : step.x.size());
  for (std::size_t i = 0; i < x.size(); ++i) {
    if (step.x[i].place.home != Home::Absent) x[i] = phantom(step.x[i].info, step.x[i].place.at);
  }
  if (step.layer.has_weights()) x.emplace_back(detail::phantom(Float32, step.layer.weights));
  return x;
}

/// Whether the step gives the same bits for a band of rows as for all of them. If so, every band has to start
/// at a multiple of the result, which is 0 otherwise.
inline Index row_unit_of(const Step& step) {
  const Layer& layer = step.layer;
  if (layer.has_weights()) return layer.prepared->row_unit(step.y.info.shape);
  const std::string_view op = layer.traits.name;
  // A pool of a single window runs as a reduction, which may round otherwise.
  const bool pools_exactly =
      op == "pool2d" && !layer.traits.sums_lines && step.y.info.shape[row_axis(layer.layout) + 1] > 1;
  const bool moves = op == "copy" || op == "concat" || op == "pad" || op == "convert";
  return layer.traits.elementwise || layer.joined || pools_exactly || moves ? 1 : 0;
}

/// The axis after the first that is outermost in memory, or 0 if all of those have one element.
inline int outermost_axis(const Operand& operand) {
  const Strides& strides = operand.place.at.strides;
  int found = 0;
  for (int axis = 1; axis < strides.size(); ++axis) {
    if (operand.info.shape[axis] > 1 && (found == 0 || strides[axis] > strides[found])) found = axis;
  }
  return found;
}

/// Whether the operand has all the rows of its buffer, and each of its rows lies within one of those.
inline bool keeps_to_rows(const Operand& operand, int axis, Index buffer_bytes) {
  const Shape& shape = operand.info.shape;
  const Strides& strides = operand.place.at.strides;
  Index last = operand.place.at.offset;
  for (int inner = 1; inner < shape.size(); ++inner) {
    if (strides[inner] < 0) return false;
    if (inner != axis) last += (shape[inner] - 1) * strides[inner];
  }
  const Index image = shape[axis] * strides[axis];
  return last < strides[axis] && (shape[0] == 1 || strides[0] == image) &&
         shape[0] * image * element_size(operand.info.type) == buffer_bytes;
}

/// `source(axis)` tells what the output reads along each axis of the operand. Gives nothing if a band could
/// read padding alone.
inline std::optional<RowAccess> access_of(const Operand& operand, const Shape& y, int y_axis,
                                          std::span<const Lease> leases,
                                          FunctionRef<AxisSource(int)> source) {
  RowAccess access;
  const Place& place = operand.place;
  const Shape& shape = operand.info.shape;
  const Index size = element_size(operand.info.type);
  bool follows_batch = false;
  for (int axis = 0; axis < shape.size() && place.home != Home::Absent; ++axis) {
    const AxisSource read = source(axis);
    if (read.output_axis == 0) {
      if (read.stride != 1 || read.span != 1 || read.before != 0) return {};
      access.image_bytes = place.at.strides[axis] * size;
      follows_batch = axis == 0;
    }
    if (read.output_axis != y_axis) continue;
    if (read.before >= read.span || (y[y_axis] - 1) * read.stride - read.before >= shape[axis]) return {};
    access.source = read;
    access.height = shape[axis];
    access.row_bytes = place.at.strides[axis] * size;
    access.by_rows = place.home == Home::Arena && axis > 0 && (follows_batch || y[0] == 1) &&
                     shape[0] == y[0] && keeps_to_rows(operand, axis, leases[place.buffer].bytes);
  }
  return access;
}

/// Gives nothing for a step that has to run as a whole.
inline std::optional<StepRows> rows_of(const Step& step, std::span<const Lease> leases) {
  const Shape& shape = step.y.info.shape;
  const Layer& layer = step.layer;
  StepRows rows{.axis = outermost_axis(step.y), .unit = row_unit_of(step)};
  const bool slides = layer.op->padding != nullptr;
  if (rows.axis == 0 || rows.unit == 0 || (slides && rows.axis != row_axis(layer.layout))) return {};

  const std::vector<AnyConstView> x = own_inputs(step);
  const AnyView y = phantom(step.y.info, step.y.place.at);
  rows.y =
      access_of(step.y, shape, rows.axis, leases, [](int axis) { return same_axis(axis); }).value_or(rows.y);
  for (std::size_t i = 0; i < step.x.size(); ++i) {
    const AnyConstView added = phantom(step.x[i].info, step.x[i].place.at);
    const std::optional<RowAccess> access = access_of(step.x[i], shape, rows.axis, leases, [&](int axis) {
      if (i < layer.first_packed()) return layer.source({.x = x, .y = y}, i, axis);
      return broadcast_source({.x = {&added, 1}, .y = y}, 0, axis);  // a follower's
    });
    if (!access) return {};
    rows.x.push_back(*access);
  }
  // A region can be cut only along axes that an input follows.
  const auto own = std::span(rows.x).first(std::min(rows.x.size(), layer.first_packed()));
  if (std::ranges::none_of(own, [](const RowAccess& read) { return read.height > 0; }) ||
      (shape[0] > 1 &&
       std::ranges::none_of(own, [](const RowAccess& read) { return read.image_bytes != 0; })))
    return {};
  return rows;
}

}  // namespace nnkern::detail::graph
