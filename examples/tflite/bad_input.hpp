// How the program refuses what it is given.
#pragma once

#include <algorithm>
#include <stdexcept>
#include <string>
#include <string_view>

#include "nnkern/format.hpp"

namespace nnkern::tflite {

/// `text` without control characters, so that it stays on its line and cannot steer a terminal.
inline std::string printable(std::string_view text) {
  std::string result(text);
  std::replace_if(
      result.begin(), result.end(), [](unsigned char c) { return c < ' ' || c == 0x7F; }, '?');
  return result;
}

/// Ends the program with one line and exit code 2.
struct BadInput : std::runtime_error {
  template <class... Arguments>
  explicit BadInput(fmt::format_string<Arguments...> text, Arguments&&... arguments)
      : std::runtime_error(printable(fmt::format(text, std::forward<Arguments>(arguments)...))) {}
};

template <class T>
T checked(Result<T> result) {
  if (!result) throw BadInput("{}", result.error());
  return std::move(result).value();
}

}  // namespace nnkern::tflite
