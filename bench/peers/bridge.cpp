// Lets Python time nnkern and oneDNN, and give the same tensors to the other libraries.
// There is one entry point, whose requests and replies are JSON; race_layers.py is its only caller.
#include <nlohmann/json.hpp>

#include "../limits.hpp"
#include "../operators.hpp"
#include "onednn.hpp"

namespace nnkern::bench {
namespace {

using Json = nlohmann::json;

Json describe(const AnyConstView& view) {
  const Quantization& q = view.quantization();
  return {{"type", name_of(view.type())},
          {"address", reinterpret_cast<std::uintptr_t>(view.data())},
          {"shape", std::vector(view.shape().begin(), view.shape().end())},
          {"scales", q.scales.empty() ? std::vector{q.scale} : std::vector(q.scales.begin(), q.scales.end())},
          {"zero_point", q.zero_point}};
}

Json describe(const Layer& l) {
  return {{"name", l.name},     {"op", l.op},     {"n", l.n},           {"h", l.h},
          {"w", l.w},           {"c_in", l.c_in}, {"c_out", l.c_out},   {"kernel", l.kernel},
          {"stride", l.stride}, {"pad", l.pad},   {"groups", l.groups}, {"dilation", l.dilation}};
}

/// The one workload that is open, and the forms in which nnkern or oneDNN runs it.
class Bridge {
 public:
  Json serve(const Json& request) {
    const std::string verb = request[0];
    if (verb == "list") return list(request[1]);
    if (verb == "open") return open(request[1], request[2]);
    if (verb == "forms") return prepare(request[1]);
    const std::size_t form = request[1];
    if (verb == "time") {
      timers_.at(form).take_turn(Seconds(request[2].get<double>()));
      return timers_[form].best();
    }
    forms_.at(form).run();
    forms_[form].fetch();
    return {};
  }

 private:
  Json list(const std::string& path) {
    layers_ = path.empty() ? parse_layers(network_layers(), "the built-in list") : read_layers(path);
    Json reply{{"build", build_name()}, {"onednn", onednn_version()}};
    for (const Layer& layer : layers_) {
      if (!path.empty()) find_operator(layer);
      reply["layers"].push_back(describe(layer));
    }
    return reply;
  }

  Json open(std::size_t layer, const std::string& type) {
    Precision precision = *std::ranges::find(precisions, type, &Precision::name);
    precision.centered_weights = true;
    timers_.clear();
    forms_.clear();
    Workload& w = workload_.emplace(layers_.at(layer), precision, NHWC);
    find_operator(w.layer).prepare(w);

    Json reply{{"output", describe(w.output)}, {"lrn_alpha", lrn_alpha}};
    for (const AnyConstView& input : w.inputs) reply["inputs"].push_back(describe(input));
    for (const auto& [index, exact] : w.samples) reply["samples"].push_back({index, exact});
    return reply;
  }

  /// Returns the names of the library's forms.
  Json prepare(const std::string& library) {
    if (!workload_) throw BadInput("no layer is open");
    const Workload& w = *workload_;
    if (library == "nnkern") {
      w.verify(w.variants[0], std::array{&context_});
      forms_ = {{w.variants[0].kernel, [&] { w.variants[0].run(context_).value(); }, [] {}}};
    } else {
      forms_ = onednn_forms(w);
    }
    Json names = Json::array();
    for (const OneDnnForm& form : forms_) {
      names.push_back(form.name);
      timers_.emplace_back(form.run);
    }
    return names;
  }

  Context context_;
  std::vector<Layer> layers_;
  std::optional<Workload> workload_;
  std::vector<OneDnnForm> forms_;
  std::vector<Timer> timers_;
};

}  // namespace
}  // namespace nnkern::bench

/// The reply is valid until the next call.
extern "C" [[gnu::visibility("default")]] const char* nnkern_bridge(const char* request) {
  using namespace nnkern::bench;
  static auto* const bridge = new Bridge;  // never destroyed, since oneDNN may be gone by then
  static std::string text;
  Json reply;
  try {
    reply["value"] = bridge->serve(Json::parse(request));
  } catch (const std::exception& error) {
    reply = {{"error", error.what()}, {"status", dynamic_cast<const BadInput*>(&error) != nullptr ? 2 : 1}};
  }
  text = reply.dump(-1, ' ', false, Json::error_handler_t::replace);
  return text.c_str();
}
