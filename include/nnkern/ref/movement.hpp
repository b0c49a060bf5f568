// References for the operators that move elements of any rank.
#pragma once

#include "nnkern/ref/elements.hpp"
#include "nnkern/spec/movement.hpp"

namespace nnkern::detail::reference {

inline void reshape(const AnyConstView& x, const Output& y, const ReshapeParams& params) {
  const Shape shape = *reshape_shape(x.shape(), params);
  y.gather(x, [&](const Indices& at) { return index_of(x.shape(), flat_index(shape, at)); });
}

inline void permute(const AnyConstView& x, const Output& y, const PermuteParams& params) {
  y.gather(x, [&](const Indices& at) {
    Indices from = at;
    for (int axis = 0; axis < x.rank(); ++axis) from[normal_axis(params.order[axis], x.rank())] = at[axis];
    return from;
  });
}

inline void strided_slice(const AnyConstView& x, const Output& y, const StridedSliceParams& params) {
  y.gather(x, [&](const Indices& at) {
    Indices from;
    int kept = 0;
    for (int axis = 0; axis < x.rank(); ++axis) {
      const SlicedAxis sliced = sliced_axis(params, axis, x.shape()[axis]);
      from.push_back(sliced.shrunk ? sliced.first : sliced.first + at[kept++] * sliced.step);
    }
    return from;
  });
}

/// The index that supplies cell `i` of an axis that is padded on both sides; -1 for the constant.
inline Index padded_source(PadMode mode, Index i, Index extent) {
  if (i >= 0 && i < extent) return i;
  const Index last = extent - 1;
  switch (mode) {
    case PadMode::Reflect: return i < 0 ? -i : last - (i - last);
    case PadMode::Symmetric: return i < 0 ? -i - 1 : last - (i - extent);
    case PadMode::Edge: return i < 0 ? 0 : last;
    default: return -1;
  }
}

inline void pad(const AnyConstView& x, const Output& y, const PadParams& params) {
  y.each([&](const Indices& at) {
    Indices from = at;
    for (int axis = 0; axis < x.rank(); ++axis) {
      from[axis] = padded_source(params.mode, at[axis] - params.before[axis], x.shape()[axis]);
      if (from[axis] < 0) return y.store(at, params.value);
    }
    y.move(at, x, from);
  });
}

inline void split(const AnyConstView& x, const OutputList& outputs, const SplitParams& params,
                  const RefContext& context) {
  const int axis = normal_axis(params.axis, x.rank());
  Index start = 0;
  Index elements = 0;
  for (Index i = 0; i < outputs.size(); ++i) {
    const AnyView y = outputs[i];
    Output(y, context, elements).gather(x, [&](Indices at) {
      at[axis] += start;
      return at;
    });
    start += y.shape()[axis];
    elements += y.shape().elements();
  }
}

inline void concat(const InputList& inputs, const Output& y, const ConcatParams& params) {
  Index start = 0;
  for (Index i = 0; i < inputs.size(); ++i) {
    const AnyConstView x = inputs[i];
    const int axis = normal_axis(params.axis, x.rank());
    walk(x.shape(), all_axes, [&](const Indices& from) {
      Indices at = from;
      at[axis] += start;
      if (y.wants(at)) y.move(at, x, from);
    });
    start += x.shape()[axis];
  }
}

}  // namespace nnkern::detail::reference

namespace nnkern::ref {

/// Copies the same elements in the same order into another shape.
inline Result<> reshape(const AnyConstView& x, const AnyView& y, const ReshapeParams& params,
                        const detail::RefContext& context = {}) {
  NNKERN_TRY(detail::check_reshape(x, y, params));
  detail::reference::reshape(x, {y, context}, params);
  return {};
}

/// Output axis i is input axis `order[i]`.
inline Result<> permute(const AnyConstView& x, const AnyView& y, const PermuteParams& params,
                        const detail::RefContext& context = {}) {
  NNKERN_TRY(detail::check_permute(x, y, params));
  detail::reference::permute(x, {y, context}, params);
  return {};
}

/// Copies Python's `x[begin:end:stride]`.
inline Result<> strided_slice(const AnyConstView& x, const AnyView& y, const StridedSliceParams& params,
                              const detail::RefContext& context = {}) {
  NNKERN_TRY(detail::check_strided_slice(x, y, params));
  detail::reference::strided_slice(x, {y, context}, params);
  return {};
}

/// Adds cells before and after each axis.
inline Result<> pad(const AnyConstView& x, const AnyView& y, const PadParams& params,
                    const detail::RefContext& context = {}) {
  NNKERN_TRY(detail::check_pad(x, y, params));
  detail::reference::pad(x, {y, context}, params);
  return {};
}

/// Copies consecutive parts of x along the axis into one output for each size.
inline Result<> split(const AnyConstView& x, const detail::OutputList& outputs, const SplitParams& params,
                      const detail::RefContext& context = {}) {
  NNKERN_TRY(detail::check_split(x, outputs, params));
  detail::reference::split(x, outputs, params, context);
  return {};
}

/// Joins the inputs along the axis, each converted to y's quantisation.
inline Result<> concat(const detail::InputList& inputs, const AnyView& y, const ConcatParams& params = {},
                       const detail::RefContext& context = {}) {
  NNKERN_TRY(detail::check_concat(inputs, y, params));
  detail::reference::concat(inputs, {y, context}, params);
  return {};
}

}  // namespace nnkern::ref
