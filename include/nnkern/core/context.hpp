// What a run needs besides its tensors: scratch memory and threads.
#pragma once

#include <span>

#include "nnkern/core/memory.hpp"

namespace nnkern {
namespace detail {

/// A callable by reference. It never allocates, and must not outlive the callable.
template <class Signature>
class FunctionRef;

template <class R, class... Args>
class FunctionRef<R(Args...)> {
 public:
  template <class F>
  requires(!std::is_same_v<F, FunctionRef> && std::is_invocable_r_v<R, const F&, Args...>)
      FunctionRef(const F& f)
      : object_(&f), call_([](const void* object, Args... args) -> R {
          return (*static_cast<const F*>(object))(args...);
        }) {}

  R operator()(Args... args) const { return call_(object_, args...); }

 private:
  const void* object_;
  R (*call_)(const void*, Args...);
};

class ContextRef;

}  // namespace detail

/// Where an operator's threads come from. Implement it over your own pool, or use `ThreadPool`.
class Executor {
 public:
  /// Called as `job(i)`. Cheap to copy, and valid until `run` returns.
  using Job = detail::FunctionRef<void(int)>;

  virtual ~Executor() = default;

  /// How many jobs can run at once. It must not change while a `Context` uses the executor.
  virtual int threads() const = 0;

  /// Calls `job(0)` to `job(count - 1)` once each and returns when all have finished; `count` is at most
  /// `threads()`. The jobs share out the work as they go and never wait for each other, so any order
  /// on any threads is correct.
  virtual void run(int count, Job job) = 0;
};

/// Serves one call at a time: give each calling thread its own.
class Context {
 public:
  /// Scratch grows on first use.
  Context() = default;
  explicit Context(Executor& executor) : executor_(&executor) {}

  /// Scratch is the caller's, at any alignment. A call that needs more is refused.
  explicit Context(std::span<std::byte> scratch) : lent_(scratch), borrows_(true) {}
  Context(Executor& executor, std::span<std::byte> scratch)
      : executor_(&executor), lent_(scratch), borrows_(true) {}

  int threads() const { return executor_ != nullptr ? std::max(executor_->threads(), 1) : 1; }

  /// Bytes of scratch at hand.
  Index capacity() const { return borrows_ ? static_cast<Index>(lent_.size()) : owned_.size(); }

  /// After this, calls whose scratch size is at most `bytes` do not allocate.
  Result<> reserve(Index bytes) {
    if (bytes <= capacity()) return {};
    if (borrows_) {
      return detail::make_error(ErrorCode::OutOfMemory,
                                {"scratch: ", bytes, " bytes are needed, but ", capacity(), " were lent"});
    }
    Result<detail::Memory> memory = detail::Memory::allocate(bytes, "scratch");
    if (!memory) return memory.error();
    owned_ = std::move(*memory);
    return {};
  }

 private:
  friend class detail::ContextRef;

  Executor* executor_ = nullptr;
  detail::Memory owned_;
  std::span<std::byte> lent_;
  bool borrows_ = false;
};

namespace detail {

/// The threads that may share an operator's work. By default that is the calling one alone.
struct Threads {
  Executor* executor = nullptr;
  int count = 1;
};

/// The last parameter of every operator: the caller's `Context`, or a fresh one if none was passed.
class ContextRef {
 public:
  ContextRef() : context_(&fresh_) {}
  ContextRef(Context& context) : context_(&context) {}
  ContextRef(const ContextRef& other) : context_(other.context_) {}
  ContextRef& operator=(const ContextRef&) = delete;

  int threads() const { return context_->threads(); }

  operator Threads() const { return {context_->executor_, threads()}; }

  /// What to ask of a context so that `bytes` aligned bytes fit, wherever its scratch starts.
  static constexpr Index scratch_request(Index bytes) { return bytes > 0 ? size_sum(bytes, alignment) : 0; }

  /// `bytes` aligned bytes, with any contents.
  Result<std::byte*> scratch(Index bytes) const {
    NNKERN_TRY(context_->reserve(scratch_request(bytes)));
    std::byte* start = context_->borrows_ ? context_->lent_.data() : context_->owned_.data();
    return bytes > 0 ? start + (0 - reinterpret_cast<std::uintptr_t>(start)) % alignment : start;
  }

 private:
  Context fresh_;
  Context* context_;
};

}  // namespace detail
}  // namespace nnkern
