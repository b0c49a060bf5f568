// Errors as values. Making one never allocates or throws.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <initializer_list>
#include <optional>
#include <string_view>
#include <utility>

#include "nnkern/core/shape.hpp"

namespace nnkern {

enum class ErrorCode : std::uint8_t {
  InvalidArgument,  ///< a shape, type, quantisation or parameter is wrong
  OutOfMemory       ///< an allocation failed, or lent memory is too small
};

class Error {
 public:
  /// Keeps the first 254 bytes of `message`.
  Error(ErrorCode code, std::string_view message) : code_(code) { message.copy(text_.data(), capacity); }

  // Out of line, or every place that passes an error on would have its own code to copy 256 bytes.
  [[gnu::cold, gnu::noinline]] Error(const Error& other) noexcept : text_(other.text_), code_(other.code_) {}
  Error& operator=(const Error&) = default;

  ErrorCode code() const { return code_; }

  /// One line that names the argument at fault.
  const char* message() const { return text_.data(); }

 private:
  static constexpr std::size_t capacity = 254;
  std::array<char, capacity + 1> text_{};
  ErrorCode code_;
};

namespace detail {

/// For a `Result` that is asked for what it does not hold.
[[noreturn, gnu::cold, gnu::noinline]] inline void stop_for(const std::optional<Error>& error) {
  std::fprintf(
      stderr, "nnkern: %s%s\n",
      error ? "the value of a failed Result was used: " : "the error of a successful Result was used",
      error ? error->message() : "");
  std::abort();
}

}  // namespace detail

/// A `T` or an `Error`, shaped like `std::expected`. Using the value of an error prints its message and
/// aborts.
template <class T = void>
class [[nodiscard]] Result {
 public:
  Result(const T& value) : value_(value) {}
  Result(T&& value) : value_(std::move(value)) {}
  Result(const Error& error) : error_(error) {}

  bool has_value() const { return value_.has_value(); }
  explicit operator bool() const { return has_value(); }
  const Error& error() const { return require(!has_value()), *error_; }

  T& value() & { return require(has_value()), *value_; }
  const T& value() const& { return require(has_value()), *value_; }
  T&& value() && { return std::move(value()); }

  T& operator*() & { return value(); }
  const T& operator*() const& { return value(); }
  T&& operator*() && { return std::move(value()); }
  T* operator->() { return &value(); }
  const T* operator->() const { return &value(); }

 private:
  void require(bool holds) const {
    if (!holds) detail::stop_for(error_);
  }

  std::optional<T> value_;
  std::optional<Error> error_;
};

template <>
class [[nodiscard]] Result<void> {
 public:
  Result() {}  // NOLINT(modernize-use-equals-default): `= default` would zero the message on success
  Result(const Error& error) : error_(error) {}

  bool has_value() const { return !error_.has_value(); }
  explicit operator bool() const { return has_value(); }
  const Error& error() const {
    if (has_value()) detail::stop_for(error_);
    return *error_;
  }

  void value() const {
    if (!has_value()) detail::stop_for(error_);
  }

 private:
  std::optional<Error> error_;
};

/// Returns from the calling function if the `Result` holds an error. Private to the library.
#define NNKERN_TRY(...)                                                                       \
  do {                                                                                        \
    if (const auto& nnkern_tried = (__VA_ARGS__); !nnkern_tried) return nnkern_tried.error(); \
  } while (false)

namespace detail {

/// One part of a message: text, a number, a type or a list. It refers to its argument.
class Phrase {
 public:
  Phrase(const char* text) : kind_(Kind::Text), text_(text) {}
  Phrase(std::string_view text)
      : kind_(Kind::Counted), length_(static_cast<int>(text.size())), text_(text.data()) {}
  Phrase(DataType type) : kind_(Kind::Type), type_(type) {}
  template <std::integral I>
  Phrase(I value) : kind_(Kind::Integer), integer_(static_cast<Index>(value)) {}
  template <std::floating_point R>
  Phrase(R value) : kind_(Kind::Real), real_(static_cast<double>(value)) {}
  template <class Self>
  Phrase(const AxisList<Self>& list) : kind_(Kind::List), length_(list.size()), list_(list.begin()) {}

  /// Writes at `at`, cutting off before `end`, and returns the new position.
  char* write(char* at, const char* end) const {
    const auto print = [&](const char* format, auto... values) {
      at += std::clamp<Index>(std::snprintf(at, to_size(end - at), format, values...), 0, end - at - 1);
    };
    switch (kind_) {
      case Kind::Text: print("%s", text_); break;
      case Kind::Counted: print("%.*s", length_, text_); break;
      case Kind::Type: print("%s", name_of(type_)); break;
      case Kind::Integer: print("%lld", static_cast<long long>(integer_)); break;
      case Kind::Real: print("%.9g", real_); break;
      case Kind::List:
        print("%c", '[');
        for (int i = 0; i < length_; ++i)
          print("%s%lld", i > 0 ? ", " : "", static_cast<long long>(list_[i]));
        print("%c", ']');
    }
    return at;
  }

 private:
  // Two words, and no work until it is written: a program makes phrases in hundreds of places.
  enum class Kind : int { Text, Counted, Type, Integer, Real, List };
  Kind kind_;
  int length_ = 0;
  union {
    const char* text_;
    DataType type_;
    Index integer_;
    double real_;
    const Index* list_;
  };
};

[[gnu::cold, gnu::noinline]] inline Error make_error(ErrorCode code, std::initializer_list<Phrase> phrases) {
  std::array<char, 256> text{};
  char* at = text.data();
  for (const Phrase& phrase : phrases) at = phrase.write(at, text.data() + text.size());
  return {code, text.data()};
}

/// `return invalid("conv2d: bias has ", 2, " elements, expected ", 3);`
template <class... Parts>
[[gnu::always_inline]] inline Error invalid(const Parts&... parts) {
  return make_error(ErrorCode::InvalidArgument, {Phrase(parts)...});
}

}  // namespace detail
}  // namespace nnkern
