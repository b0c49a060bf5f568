// What a reader makes of a file, and the options of loading and compiling it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "nnkern/graph/access.hpp"
#include "nnkern/import/limits.hpp"

namespace nnkern {

/// An input or output of a model, as its file declares it.
struct ModelPort {
  static constexpr Index open = -1;

  std::string name = {};
  DataType type = Float32;
  Shape shape = {};  ///< with `open` for each extent that the file leaves open
  Quantization quantization = {};
  bool has_shape = true;  ///< false if the file does not even give the rank
  /// The shape that an input with open extents has unless it is given one. Only TFLite files say.
  std::optional<Shape> usual_shape = {};

  bool is_open() const { return !has_shape || std::find(shape.begin(), shape.end(), open) != shape.end(); }
};

/// A pixel of 0 to 255 becomes `(pixel - mean) / deviation`. Each list has one value for all channels or one
/// for each. Both are empty if the model does not say.
struct PixelNormalization {
  std::vector<float> mean = {};
  std::vector<float> deviation = {};
};

struct LoadOptions {
  /// Which of a TFLite file's signatures to run. The default is its first subgraph.
  std::string signature = {};
  ModelLimits limits = {};
  /// If given, gets an error's whole message. A list of unsupported operators can be too long for an `Error`.
  std::string* whole_error = nullptr;
};

struct ModelOptions {
  /// One for each input, if any has open extents.
  std::vector<Shape> input_shapes = {};
  /// One for each input, or `{}` in its place. Needed for those on whose elements a shape, a branch or some
  /// weights depend. They also stand for `input_shapes`.
  std::vector<AnyConstView> input_values = {};
  bool optimize = true;                       ///< as in `CompileOptions`
  detail::HalfPrecision half_precision = {};  ///< likewise
  std::string* whole_error = nullptr;         ///< as in `LoadOptions`
  Prefer prefer = Prefer::Speed;              ///< as in `CompileOptions`
  Index cache_size = 0;                       ///< likewise
};

namespace detail::import {

class Builder;

/// A file that has been checked. Several threads may use it at once. Its members throw `Refusal`.
class Source {
 public:
  Source() = default;
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  virtual ~Source() = default;

  /// Describes the network from `builder.input(i)` to `builder.output(value)`, for each port in its order.
  /// Constants may borrow from this object. It may be called again with a new builder, for other shapes or
  /// when an input has to be pinned, and has to let every exception through that is not a `Refusal`.
  virtual void build(Builder& builder) const = 0;

  virtual PixelNormalization normalization(std::size_t /*input*/) const { return {}; }

  /// The text of an output's label file, if one is packed into the model.
  virtual std::string_view labels(std::size_t /*output*/) const { return {}; }

  std::vector<ModelPort> inputs;
  std::vector<ModelPort> outputs;
  std::vector<std::string> signatures;
  ModelLimits limits;
  mutable graph::WeightsRegistry registry;
};

}  // namespace detail::import
}  // namespace nnkern
