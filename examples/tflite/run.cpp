#include "run.hpp"

#include <chrono>

#include "elements.hpp"
#include "files.hpp"
#include "import.hpp"
#include "metadata.hpp"
#include "nnkern/ops/isa.hpp"
#include "nnkern/thread_pool.hpp"
#include "npy.hpp"
#include "out_folder.hpp"

namespace nnkern::tflite {
namespace {

using Clock = std::chrono::steady_clock;

constexpr Limits limits;
constexpr Index most_label_bytes = Index{1} << 24;
constexpr int default_profile_runs = 10;

double milliseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

bool is_array(const std::string& path, std::string_view file) {
  return is_npy(file) || path.ends_with(".npy");
}

/// The shapes that the files give to the inputs that have open extents.
std::map<std::size_t, Shape> shapes_from_files(const Request& request, const std::vector<Shape>& signatures) {
  std::map<std::size_t, Shape> shapes;
  for (std::size_t i = 0; i < signatures.size() && signatures.size() == request.inputs.size(); ++i) {
    const Shape& signature = signatures[i];
    if (std::find(signature.begin(), signature.end(), -1) == signature.end()) continue;
    shapes[i] = parse_file(request.inputs[i], limits.file_bytes, [&](std::string_view file) {
      return is_array(request.inputs[i], file) ? npy_shape(file, signature) : photo_shape(file, signature);
    });
  }
  return shapes;
}

/// For an 8-bit input and the ranges of its metadata. Usually the input's scale just undoes the
/// normalisation.
bool takes_bytes_as_they_are(const std::vector<PixelRange>& ranges, const AnyView& to) {
  const Quantization& q = to.quantization();
  if (q == Quantization{} || ranges == std::vector{PixelRange{0, 255}}) return true;
  const int zero = q.zero_point + (to.type() == QAsymm8 ? 0 : 128);
  bool undone = true;
  for (const PixelRange& range : ranges) {
    const double black = range.black / q.scale + zero;  // in bytes
    const double white = range.white / q.scale + zero;
    // Calibration may have clipped the ends of the range, but not by this much.
    if (std::min(black, white) < -64 || std::max(black, white) > 255 + 64) {
      throw BadInput(
          "the metadata asks for pixels from {:g} to {:g}, which the input's scale of {:g} cannot hold: give "
          "--pixel-range",
          range.black, range.white, q.scale);
    }
    undone = undone && std::abs(black) <= 2 && std::abs(white - 255) <= 2;
  }
  return undone;
}

std::vector<PixelRange> ranges_for(const Request& request, const Model& model, std::size_t input,
                                   const AnyView& to) {
  if (request.pixel_range) return {*request.pixel_range};
  if (to.rank() != 4 || to.shape()[3] > 4) return {};  // no photo fits it
  std::vector<PixelRange> ranges = pixel_ranges(model, input, to.shape()[3]);
  if (element_size(to.type()) == 1 && takes_bytes_as_they_are(ranges, to)) ranges.clear();
  return ranges;
}

void read_input(const Request& request, const Model& model, std::size_t input, const AnyView& to) {
  const std::string& path = request.inputs[input];
  parse_file(path, limits.file_bytes, [&](std::string_view file) {
    is_array(path, file) ? read_npy(file, to) : read_photo(file, ranges_for(request, model, input, to), to);
  });
}

/// A plan with its inputs read. The model's file is not needed beyond this.
struct Loaded {
  Plan plan;
  Buffers inputs;
  Index batch;  ///< the extent of axis 0 of output 0 if that counts the items of an open batch, else 1
  double milliseconds;
};

Loaded load(const Request& request) {
  const Clock::time_point start = Clock::now();
  const auto about_model = [&](const auto& step) { return about_file(request.model, step); };
  const MappedFile file = about_model([&] { return MappedFile(request.model, limits.file_bytes); });
  Model model = about_model([&] { return Model(file.bytes(), limits); });
  const std::vector<Shape> signatures = about_model([&] { return model.input_signatures(); });
  const std::map<std::size_t, Shape> shapes = shapes_from_files(request, signatures);
  const CompileOptions options{.optimize = request.optimize, .half_precision = request.half_precision};
  const Plan plan = about_model([&] { return import_model(model, shapes, limits, options); });
  about_model([&] { check_run_bytes(plan, request.threads, limits); });
  const double milliseconds = milliseconds_since(start);

  if (request.inputs.size() != plan.inputs().size()) {
    throw BadInput("the model has {} inputs, but the command names {}", plan.inputs().size(),
                   request.inputs.size());
  }
  Buffers inputs(plan.inputs());
  for (std::size_t i = 0; i < request.inputs.size(); ++i) read_input(request, model, i, inputs.views()[i]);
  const Shape& scores = plan.outputs()[0].shape;
  const bool batched =
      shapes.contains(0) && signatures[0][0] == -1 && scores.size() > 1 && scores[0] == shapes.at(0)[0];
  return {plan, std::move(inputs), batched ? std::max<Index>(scores[0], 1) : 1, milliseconds};
}

/// Equal scores keep their order, and NaN comes last.
void print_top_five(const AnyConstView& scores, const std::vector<std::string>& labels) {
  std::vector<std::pair<double, Index>> ranked;
  for (Index i = 0; i < std::ssize(labels); ++i) {
    const double score = real_element(scores, i);
    ranked.emplace_back(std::isnan(score) ? HUGE_VAL : -score, i);
  }
  std::sort(ranked.begin(), ranked.end());
  ranked.resize(std::min<std::size_t>(ranked.size(), 5));
  for (const auto& entry : ranked) {
    const Index i = entry.second;
    fmt::print("{} ({}) {:.3f}\n", labels[static_cast<std::size_t>(i)], i, real_element(scores, i));
  }
}

void print_profile(const Plan& plan, const std::vector<LayerProfile>& layers, int threads) {
  fmt::print("{:>9} {:>6}  {:<24} {:<18} {:<20} layer\n", "us", "share", "operator", "kernel", "output");
  double total = 0;
  for (const LayerProfile& layer : layers) {
    fmt::print("{:9.1f} {:5.1f}%  {:<24} {:<18} {:<20} {}\n", layer.seconds * 1e6, layer.share * 100,
               layer.op, layer.kernel, layer.shape, layer.name);
    total += layer.seconds;
  }
  fmt::print("{:9.1f} in {} steps on {}; weights {} bytes, arena {} bytes, all scratch {} bytes\n",
             total * 1e6, layers.size(), isa(), plan.weights_size(), plan.arena_size(),
             checked(plan.scratch_size(threads)));
}

}  // namespace

void run(const Request& request) {
  const Loaded loaded = load(request);
  const Plan& plan = loaded.plan;
  const Buffers& inputs = loaded.inputs;
  const Buffers outputs(plan.outputs());
  std::vector<std::string> labels;
  if (!request.labels.empty()) {
    labels = parse_file(request.labels, most_label_bytes, [&](std::string_view text) {
      return parse_labels(text, plan.outputs()[0].shape.elements() / loaded.batch);
    });
  }

  ThreadPool pool(request.threads, request.threads <= core_count(Cores::Big) ? Cores::Big : Cores::Any);
  Context context(pool);
  checked(plan.run(inputs.views(), outputs.views(), context));
  if (!request.out.empty()) write_outputs(request.out, outputs.views(), request.inputs);
  for (Index item = 0; item < loaded.batch && !labels.empty(); ++item) {
    if (loaded.batch > 1) fmt::print("item {}:\n", item);
    print_top_five(loaded.batch > 1 ? outputs.views()[0].slice(0, item, item + 1) : outputs.views()[0],
                   labels);
  }
  for (std::size_t i = 0; labels.empty() && i < outputs.views().size(); ++i)
    fmt::print("output{} {}\n", i, outputs.views()[i]);

  if (request.profile) {
    const int runs = request.repeat > 0 ? request.repeat : default_profile_runs;
    print_profile(plan, checked(plan.profile(inputs.views(), outputs.views(), runs, context)),
                  request.threads);
  }
  if (request.repeat > 0) {
    double best_ms = HUGE_VAL;
    for (int i = 0; i < request.repeat; ++i) {
      const Clock::time_point before = Clock::now();
      checked(plan.run(inputs.views(), outputs.views(), context));
      best_ms = std::min(best_ms, milliseconds_since(before));
    }
    fmt::print("load_ms {:.4f}\nbest_ms {:.4f}\n", loaded.milliseconds, best_ms);
  }
  if (std::fflush(stdout) != 0) throw BadInput("cannot write the results");
}

}  // namespace nnkern::tflite
