// A model that was read from a file, in either format.
#pragma once

#include "nnkern/import/builder.hpp"
#include "nnkern/import/bytes.hpp"

namespace nnkern {

namespace detail::import {

/// The shape of each input: the one given, or else the file's.
inline std::vector<Shape> input_shapes(const Source& source, const ModelOptions& options) {
  const std::size_t count = source.inputs.size();
  if (!options.input_shapes.empty() && options.input_shapes.size() != count)
    refuse("there are ", options.input_shapes.size(), " input_shapes for ", count, " inputs");
  if (!options.input_values.empty() && options.input_values.size() != count)
    refuse("there are ", options.input_values.size(), " input_values for ", count, " inputs");
  std::vector<Shape> shapes;
  for (std::size_t i = 0; i < count; ++i) {
    const ModelPort& port = source.inputs[i];
    const std::string label = text("input \"", short_name(port.name), "\"");
    const AnyConstView value = options.input_values.empty() ? AnyConstView() : options.input_values[i];
    if (value.present()) checked(check_typed("input_values", label.c_str(), value, port.type));
    if (options.input_shapes.empty() && !value.present() && port.is_open() && !port.usual_shape)
      refuse(label, " has open extents", port.has_shape ? text(", ", port.shape) : "", ": give input_shapes");
    const Shape shape = !options.input_shapes.empty() ? options.input_shapes[i]
                        : value.present()             ? value.shape()
                        : port.is_open()              ? *port.usual_shape
                                                      : port.shape;
    if (value.present() && value.shape() != shape)
      refuse(label, " has the shape ", shape, " in input_shapes, but ", value.shape(), " in input_values");
    const auto agree = [](Index extent, Index wanted) {
      return wanted == ModelPort::open || extent == wanted;
    };
    if (port.has_shape && (shape.rank() != port.shape.rank() ||
                           !std::equal(shape.begin(), shape.end(), port.shape.begin(), agree))) {
      refuse(label, " is given the shape ", shape, ", but the model takes ", port.shape,
             ", where -1 is any extent");
    }
    check_size(source.limits, short_name(port.name), port.type, shape);
    shapes.push_back(shape);
  }
  return shapes;
}

inline Graph build_graph(const std::shared_ptr<const Source>& source, const ModelOptions& options) {
  const std::vector<Shape> shapes = input_shapes(*source, options);
  for (std::set<std::size_t> pinned;;) {
    try {
      Builder builder(source, shapes, options.input_values, pinned);
      builder.attempt([&] { source->build(builder); });
      return builder.finish();
    } catch (const PinInputs& more) {
      pinned.insert(more.inputs.begin(), more.inputs.end());
    }
  }
}

/// Refuses a plan whose inputs, outputs and scratch pass the limit.
inline void check_run_bytes(const Plan& plan, int threads, const ModelLimits& limits) {
  Index bytes = std::min(checked(plan.scratch_size(threads)), INT64_MAX / 2);
  for (const TensorInfo& info : plan.inputs()) bytes += graph::bytes_of(info);
  for (const TensorInfo& info : plan.outputs()) bytes += graph::bytes_of(info);
  if (bytes > limits.run_bytes) refuse("a run needs ", bytes, " bytes, but the limit is ", limits.run_bytes);
}

/// The lines of a text, without a byte order mark, blanks at their ends, or blank lines at its end.
inline std::vector<std::string> lines_of(std::string_view text) {
  if (text.find('\0') != std::string_view::npos)
    refuse("not UTF-8 text: it holds zero bytes, as UTF-16 does");
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  const char* blank = " \t\r\n";
  text = text.substr(0, text.find_last_not_of(blank) + 1);
  const char line_end = text.find('\n') == std::string_view::npos ? '\r' : '\n';
  std::vector<std::string> lines;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find(line_end));
    lines.push_back(printable(line.substr(0, line.find_last_not_of(blank) + 1)));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
  }
  return lines;
}

}  // namespace detail::import

/// Made by `load_tflite` or `load_onnx`. It holds a copy of the file, and is cheap to copy. It never changes,
/// and several threads may compile it at once.
class Model {
 public:
  explicit Model(std::shared_ptr<const detail::import::Source> source) : source_(std::move(source)) {}
  Model(const Model&) = default;  // and no move, which would leave an empty model behind
  Model& operator=(const Model&) = default;
  ~Model() = default;

  /// In the order in which a plan takes them.
  std::span<const ModelPort> inputs() const { return source_->inputs; }
  std::span<const ModelPort> outputs() const { return source_->outputs; }

  /// The names that `LoadOptions::signature` can take.
  std::span<const std::string> signatures() const { return source_->signatures; }

  /// What the model's metadata says of an input that is an image.
  Result<PixelNormalization> normalization(std::size_t input = 0) const {
    return detail::import::guarded(nullptr, [&] {
      if (input >= inputs().size())
        detail::import::refuse("there is no input ", input, " among ", inputs().size());
      return source_->normalization(input);
    });
  }

  /// The names of an output's classes, if they are packed into the file. Otherwise none.
  Result<std::vector<std::string>> labels(std::size_t output = 0) const {
    return detail::import::guarded(nullptr, [&] {
      if (output >= outputs().size())
        detail::import::refuse("there is no output ", output, " among ", outputs().size());
      return detail::import::lines_of(source_->labels(output));
    });
  }

  /// The network for the shapes and values in `options`. It can be quantised or given more outputs, but not
  /// compiled for other shapes.
  Result<Graph> graph(const ModelOptions& options = {}) const {
    return detail::import::guarded(options.whole_error,
                                   [&] { return detail::import::build_graph(source_, options); });
  }

  /// A plan needs the model no longer. Those of one model share their weights.
  Result<Plan> compile(const ModelOptions& options = {}) const {
    using namespace detail::import;
    return guarded(options.whole_error, [&] {
      const Plan plan = checked(build_graph(source_, options)
                                    .compile({.optimize = options.optimize,
                                              .half_precision = options.half_precision,
                                              .prefer = options.prefer,
                                              .cache_size = options.cache_size}));
      check_run_bytes(plan, 1, source_->limits);
      return plan;
    });
  }

 private:
  std::shared_ptr<const detail::import::Source> source_;
};

namespace detail::import {

/// The body of `load_tflite` and `load_onnx`. `from` is a path or a span of bytes, and
/// `Reader(Bytes, const LoadOptions&, path)` is a `Source`. The path is empty for bytes.
template <class Reader, class From>
Result<Model> load(const From& from, const LoadOptions& options) {
  return guarded(options.whole_error, [&] {
    std::filesystem::path path;
    if constexpr (std::is_same_v<From, std::filesystem::path>) path = from;
    const auto reader = std::make_shared<Reader>(Bytes(from, options.limits.file_bytes), options, path);
    reader->limits = options.limits;
    const std::size_t ports = reader->inputs.size() + reader->outputs.size();
    if (std::cmp_greater(ports, options.limits.ports))
      refuse("the model has ", ports, " inputs and outputs, but the limit is ", options.limits.ports);
    return Model(reader);
  });
}

}  // namespace detail::import
}  // namespace nnkern
