// Lets the plans of one graph share their packed weights and their constants.
//
// Each node of a graph remembers what has been made of it, for as long as some plan still uses that. A
// borrowed constant may have changed between two compilations, so all that is remembered is tied to a digest
// of those.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <string_view>
#include <vector>

#include "nnkern/spec/prepared.hpp"

namespace nnkern::detail::graph {

using Digest = std::size_t;

inline Digest digest_of(const void* bytes, Index size) {
  return std::hash<std::string_view>()({static_cast<const char*>(bytes), to_size(size)});
}

inline Digest combined(Digest first, Digest second) {
  const Digest both[] = {first, second};
  return digest_of(both, sizeof both);
}

/// Several threads may compile one graph at once.
class SharedWeights {
 public:
  using Elements = std::shared_ptr<const Memory>;

  /// All that the options and the passes may have changed about a weighted layer.
  struct Variant {
    Digest digest = 0;
    Padding padding = 0;
    Clamp clamp = {};
    Prefer prefer = Prefer::Speed;

    friend bool operator==(const Variant&, const Variant&) = default;
  };

  /// The elements of a fixed value: those that a plan holds, or else new ones from `make`.
  Result<Elements> elements(Digest digest, FunctionRef<Result<Elements>()> make) {
    const std::lock_guard lock(mutex_);
    if (Elements held = elements_.lock(); held && digest == digest_) return held;
    Result<Elements> made = make();
    if (made) elements_ = *made, digest_ = digest;
    return made;
  }

  /// The packed weights of a layer for `setup.input_shape`: those that a plan holds, adapted if that shape
  /// needs another algorithm, or else new ones from `make`.
  Result<std::shared_ptr<const Prepared>> prepared(const Variant& variant, const WeightedSetup& setup,
                                                   FunctionRef<PreparedResult()> make) {
    const std::lock_guard lock(mutex_);
    std::erase_if(packings_, [](const Packing& packing) { return packing.prepared.expired(); });
    std::shared_ptr<const Prepared> nearest;
    for (const Packing& packing : packings_) {
      std::shared_ptr<const Prepared> held = packing.variant == variant ? packing.prepared.lock() : nullptr;
      const Reuse reuse = held ? held->reuse_for(setup) : Reuse::Nothing;
      if (reuse == Reuse::All) return held;
      if (reuse == Reuse::Part) nearest = std::move(held);
    }
    PreparedResult made = nearest ? nearest->adapted_to(setup) : make();
    NNKERN_TRY(made);
    if (*made == nullptr) return nearest;
    nearest = std::move(*made);
    packings_.push_back({variant, nearest});
    return nearest;
  }

 private:
  struct Packing {
    Variant variant;
    std::weak_ptr<const Prepared> prepared;
  };

  std::mutex mutex_;
  Digest digest_ = 0;
  std::weak_ptr<const Memory> elements_;
  std::vector<Packing> packings_;
};

}  // namespace nnkern::detail::graph
