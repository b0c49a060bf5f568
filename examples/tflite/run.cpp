#include "run.hpp"

#include <chrono>

#include "elements.hpp"
#include "files.hpp"
#include "import.hpp"
#include "nnkern/thread_pool.hpp"
#include "npy.hpp"

namespace nnkern::tflite {
namespace {

using Clock = std::chrono::steady_clock;

constexpr Limits limits;
constexpr Index most_label_bytes = Index{1} << 24;
constexpr int default_profile_runs = 10;

double milliseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

void read_input(const Request& request, const std::string& path, const AnyView& to) {
  parse_file(path, limits.file_bytes, [&](std::string_view file) {
    if (is_npy(file) || path.ends_with(".npy")) return read_npy(file, to);
    read_photo(file, request.pixel_range, to);
  });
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
  fmt::print("{:9.1f} in {} steps on {}; arena {} bytes, all scratch {} bytes\n", total * 1e6, layers.size(),
             isa(), plan.arena_size(), checked(plan.scratch_size(threads)));
}

}  // namespace

void run(const Request& request) {
  const Clock::time_point start = Clock::now();
  const Plan plan = parse_file(request.model, limits.file_bytes, [&](std::string_view file) {
    const Plan imported = import_model(file, limits, request.optimize);
    check_run_bytes(imported, request.threads, limits);
    return imported;
  });
  const double load_ms = milliseconds_since(start);

  if (request.inputs.size() != plan.inputs().size()) {
    throw BadInput("the model has {} inputs, but the command names {}", plan.inputs().size(),
                   request.inputs.size());
  }
  const Buffers inputs(plan.inputs());
  const Buffers outputs(plan.outputs());
  for (std::size_t i = 0; i < request.inputs.size(); ++i)
    read_input(request, request.inputs[i], inputs.views()[i]);
  std::vector<std::string> labels;
  if (!request.labels.empty()) {
    labels = parse_file(request.labels, most_label_bytes, [&](std::string_view text) {
      return parse_labels(text, plan.outputs()[0].shape.elements());
    });
  }

  ThreadPool pool(request.threads);
  Context context(pool);
  checked(plan.run(inputs.views(), outputs.views(), context));
  for (std::size_t i = 0; !request.out.empty() && i < outputs.views().size(); ++i) {
    write_file(request.out, fmt::format("output{}.npy", i), npy_file(outputs.views()[i]));
  }
  print_top_five(outputs.views()[0], labels);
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
    fmt::print("load_ms {:.4f}\nbest_ms {:.4f}\n", load_ms, best_ms);
  }
  if (std::fflush(stdout) != 0) throw BadInput("cannot write the results");
}

}  // namespace nnkern::tflite
