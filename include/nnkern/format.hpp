// fmt formatters for shapes, types, views and errors. The only header that needs fmt.
//
//   fmt::print("{} {}\n", NHWC, x);  // NHWC qasymm8[1, 56, 56, 32] scale 0.05, zero point 50
//
// `Half` takes a float's format specification, and all others a string's, such as `{:>20}`.
#pragma once

#include <fmt/format.h>

#include <string>

#include "nnkern/core/view.hpp"

namespace nnkern::detail {

inline std::string describe(DataType type) { return name_of(type); }
inline std::string describe(Layout layout) { return name_of(layout); }
inline std::string describe(const Error& error) { return error.message(); }

template <class Self>
std::string describe(const AxisList<Self>& list) {
  std::string text = "[";
  for (int i = 0; i < list.size(); ++i) text += fmt::format("{}{}", i > 0 ? ", " : "", list[i]);
  return text + (list.rank() > list.size() ? ", ...]" : "]");
}

inline std::string describe(const Quantization& q) {
  if (q.scales.empty()) return fmt::format("scale {}, zero point {}", q.scale, q.zero_point);
  return fmt::format("{} scales along axis {}", q.scales.size(), q.axis);
}

inline std::string describe(const AnyConstView& view) {
  if (!view.present()) return "absent view";
  if (const Result<> checked = view.check(); !checked) return "invalid view: " + describe(checked.error());
  std::string text = name_of(view.type()) + describe(view.shape());
  if (!view.contiguous()) text += " strides " + describe(view.strides());
  if (is_quantized(view.type())) text += " " + describe(view.quantization());
  return text;
}

template <class T>
struct TextFormatter : fmt::formatter<fmt::string_view> {
  template <class FormatContext>
  auto format(const T& value, FormatContext& context) const {
    return fmt::formatter<fmt::string_view>::format(describe(value), context);
  }
};

}  // namespace nnkern::detail

/// `float32`, `NHWC`
template <>
struct fmt::formatter<nnkern::DataType> : nnkern::detail::TextFormatter<nnkern::DataType> {};
template <>
struct fmt::formatter<nnkern::Layout> : nnkern::detail::TextFormatter<nnkern::Layout> {};

/// `[1, 56, 56, 32]`
template <>
struct fmt::formatter<nnkern::Shape> : nnkern::detail::TextFormatter<nnkern::Shape> {};
template <>
struct fmt::formatter<nnkern::Strides> : nnkern::detail::TextFormatter<nnkern::Strides> {};
template <>
struct fmt::formatter<nnkern::Indices> : nnkern::detail::TextFormatter<nnkern::Indices> {};

/// `scale 0.05, zero point 50` or `32 scales along axis 0`
template <>
struct fmt::formatter<nnkern::Quantization> : nnkern::detail::TextFormatter<nnkern::Quantization> {};

/// The message.
template <>
struct fmt::formatter<nnkern::Error> : nnkern::detail::TextFormatter<nnkern::Error> {};

/// Type and shape, then strides unless contiguous, and quantisation if any. Not the elements.
template <>
struct fmt::formatter<nnkern::AnyConstView> : nnkern::detail::TextFormatter<nnkern::AnyConstView> {};
template <>
struct fmt::formatter<nnkern::AnyView> : nnkern::detail::TextFormatter<nnkern::AnyConstView> {};
template <nnkern::DataType D>
struct fmt::formatter<nnkern::ConstView<D>> : nnkern::detail::TextFormatter<nnkern::AnyConstView> {};
template <nnkern::DataType D>
struct fmt::formatter<nnkern::View<D>> : nnkern::detail::TextFormatter<nnkern::ConstView<D>> {};

template <>
struct fmt::formatter<nnkern::Half> : fmt::formatter<float> {
  template <class FormatContext>
  auto format(nnkern::Half value, FormatContext& context) const {
    return fmt::formatter<float>::format(static_cast<float>(value), context);
  }
};
