#include "onednn.hpp"

#include <fmt/format.h>

#include <map>
#include <oneapi/dnnl/dnnl.hpp>
#include <set>

namespace nnkern::bench {
namespace {

using dnnl::algorithm;
using dnnl::memory;
using Tag = memory::format_tag;
using Type = memory::data_type;
using Arguments = std::unordered_map<int, memory>;

constexpr dnnl::prop_kind inference = dnnl::prop_kind::forward_inference;

struct Unsuitable {};

/// How the caller holds the data.
struct Form {
  Layout layout = NHWC;
  Type type = Type::f32;  ///< either 8-bit type can stand for the other, with the top bit flipped
  bool blocked = false;   ///< oneDNN picks its own layout, and the reorders are timed too
};

/// Builds the primitives of one form. Dimensions are in oneDNN's order, which is NCHW whatever the layout.
class Program {
 public:
  Program(const Workload& workload, Form form) : w_(workload), l_(workload.layer), form_(form) {
    static const std::map<std::string, void (Program::*)()> builders{
        {"conv2d", &Program::convolution},
        {"depthwise_conv2d", &Program::convolution},
        {"fully_connected", &Program::fully_connected},
        {"max_pool", &Program::pooling},
        {"average_pool", &Program::pooling},
        {"softmax", &Program::softmax},
        {"add", &Program::binary},
        {"mul_broadcast", &Program::binary},
        {"sigmoid", &Program::activation},
        {"tanh", &Program::activation},
        {"hard_swish", &Program::activation},
        {"prelu", &Program::prelu},
        {"batch_norm", &Program::batch_norm},
        {"instance_norm", &Program::instance_norm},
        {"lrn", &Program::lrn},
        {"resize_bilinear", &Program::resize},
        {"permute", &Program::permute},
        {"concat", &Program::concat},
        {"convert", &Program::convert}};
    const auto builder = builders.find(l_.op);
    require(builder != builders.end() && (!form.blocked || w_.macs > 0 || l_.op == "lrn"));
    require(l_.h > 0 || form.layout == NHWC);
    x_ = load(w_.inputs[0]);
    y_ = load(w_.output);
    const auto build = [&] { (this->*builder->second)(); };
    static const std::set<std::string> float_only{"softmax", "sigmoid", "tanh", "hard_swish", "prelu", "lrn"};
    quantized() && float_only.contains(l_.op) ? in_float(build) : build();
  }

  void run() {
    for (const auto& [primitive, arguments] : steps_) {
      dnnl_primitive_execute(primitive.get(), stream_.get(), static_cast<int>(arguments.size()),
                             arguments.data());
    }
    stream_.wait();
  }

  void fetch() {
    const memory result = reordered(y_, describe(w_.output, NHWC));
    copy(w_.output, result.get_data_handle(), w_.output.data());
  }

  std::string kernel;

 private:
  static void require(bool suitable) {
    if (!suitable) throw Unsuitable{};
  }

  bool quantized() const { return is_quantized(w_.precision.type); }
  Type type_of(const AnyConstView& view) const { return view.type() == Float32 ? Type::f32 : form_.type; }
  bool flipped(const AnyConstView& view) const {
    return is_quantized(view.type()) && (view.type() == QAsymm8) != (form_.type == Type::u8);
  }
  std::int32_t zero_point(const AnyConstView& view) const {
    return view.quantization().zero_point + (flipped(view) ? (form_.type == Type::u8 ? 128 : -128) : 0);
  }
  static float scale(const AnyConstView& view) { return view.quantization().scale; }

  memory::desc describe(const AnyConstView& view, Layout layout) const {
    const Shape& s = view.shape();
    if (view.rank() == 2) return {{s[0], s[1]}, type_of(view), Tag::ab};
    return {{s[0], s[3], s[1], s[2]}, type_of(view), layout == NHWC ? Tag::nhwc : Tag::nchw};
  }

  static void copy(const AnyConstView& view, const void* from, void* to, bool flip) {
    const auto* bytes = static_cast<const std::byte*>(from);
    std::transform(bytes, bytes + view.shape().elements() * element_size(view.type()),
                   static_cast<std::byte*>(to),
                   [flip](std::byte b) { return flip ? b ^ std::byte{0x80} : b; });
  }
  void copy(const AnyConstView& view, const void* from, void* to) const {
    copy(view, from, to, flipped(view));
  }

  memory reordered(memory from, const memory::desc& wanted) {
    if (from.get_desc() == wanted) return from;
    memory to(wanted, engine_);
    dnnl::reorder(from, to).execute(stream_, from, to);
    stream_.wait();
    return to;
  }

  memory load(const AnyConstView& view) {
    const memory plain(describe(view, NHWC), engine_);
    copy(view, view.data(), plain.get_data_handle());
    return reordered(plain, describe(view, form_.layout));
  }

  template <class T>
  memory list(const std::vector<T>& values) const {
    memory result({{std::ssize(values)}, std::is_integral_v<T> ? Type::s32 : Type::f32, Tag::a}, engine_);
    std::ranges::copy(values, static_cast<T*>(result.get_data_handle()));
    return result;
  }

  /// A list of `f(value, channel)`.
  memory per_channel(const AnyConstView& view, const std::function<double(double, std::size_t)>& f) const {
    std::vector<float> values;
    for (const double value : detail::reference::reals(view)) {
      values.push_back(static_cast<float>(f(value, values.size())));
    }
    return list(values);
  }

  void set_scales(int argument, const std::vector<float>& scales, int mask = 0) {
    attributes_.set_scales_mask(argument, mask);
    arguments_[DNNL_ARG_ATTR_SCALES | argument] = list(scales);
  }

  void set_quantization(int argument, const AnyConstView& view) {
    set_scales(argument, {scale(view)});
    if (zero_point(view) == 0) return;
    attributes_.set_zero_points_mask(argument, 0);
    arguments_[DNNL_ARG_ATTR_ZERO_POINTS | argument] = list(std::vector{zero_point(view)});
  }

  void add_step(const dnnl::primitive& primitive, const Arguments& arguments) {
    auto& step = steps_.emplace_back(primitive, std::vector<dnnl_exec_arg_t>{});
    for (const auto& [index, argument] : arguments)
      step.second.push_back({index, held_.emplace_back(argument).get()});
  }

  void add_reorder(const memory& from, const memory& to) {
    if (from != to) add_step(dnnl::reorder(from, to), {{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}});
  }

  /// Adds the primitive, between the reorders that it needs.
  void finish(const dnnl::primitive_desc_base& chosen) {
    kernel = chosen.impl_info_str();
    require(w_.macs == 0 || kernel.find("ref") == std::string::npos);  // would take seconds
    const auto as = [&](const memory& m, const memory::desc& d) {
      return m.get_desc() == d ? m : memory(d, engine_);
    };
    const memory source = arguments_[DNNL_ARG_SRC] = as(x_, chosen.src_desc(0));
    const memory target = arguments_[DNNL_ARG_DST] = as(y_, chosen.dst_desc(0));
    add_reorder(x_, source);
    add_step(dnnl::primitive(chosen.get()), arguments_);
    add_reorder(target, y_);
  }

  /// Puts an operator that cannot take a scale and a zero point between two conversions.
  void in_float(const std::function<void()>& build) {
    const auto add_conversion = [&](const memory& from, const memory& to, int side,
                                    const AnyConstView& view) {
      arguments_ = {{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}};
      set_quantization(side, view);
      add_step(dnnl::reorder(from, to, std::exchange(attributes_, {})), std::exchange(arguments_, {}));
    };
    const memory::desc real(x_.get_desc().get_dims(), Type::f32, x_.get_desc().get_strides());
    const memory x = std::exchange(x_, memory(real, engine_));
    const memory y = std::exchange(y_, memory(real, engine_));
    add_conversion(x, x_, DNNL_ARG_SRC, w_.inputs[0]);
    build();
    add_conversion(y_, y, DNNL_ARG_DST, w_.output);
    y_ = y;
  }

  /// The weights and the bias, of which `choose` makes the primitive.
  void weighted(const memory::dims& dims, Tag tag, int scale_mask, const auto& choose) {
    const AnyConstView& weights = w_.inputs[1];
    const Type type = quantized() ? Type::s8 : form_.type;
    const memory plain({dims, type, tag}, engine_);
    copy(weights, weights.data(), plain.get_data_handle(), weights.type() == QAsymm8);
    std::vector<float> scales(weights.quantization().scales.begin(), weights.quantization().scales.end());
    if (scales.empty()) scales.assign(detail::to_size(l_.c_out), scale(weights));
    if (quantized()) {
      set_quantization(DNNL_ARG_SRC, w_.inputs[0]);
      set_quantization(DNNL_ARG_DST, w_.output);
      set_scales(DNNL_ARG_WEIGHTS, scales, scale_mask);
    }
    const memory bias = arguments_[DNNL_ARG_BIAS] = per_channel(
        w_.inputs[2], [&](double value, std::size_t o) { return value * scale(w_.inputs[0]) * scales[o]; });
    const auto chosen = choose(memory::desc(dims, type, Tag::any), bias.get_desc());
    arguments_[DNNL_ARG_WEIGHTS] = reordered(plain, chosen.weights_desc());
    finish(chosen);
  }

  void convolution() {
    const bool depthwise = l_.op == "depthwise_conv2d";
    const Index groups = depthwise ? l_.c_in : l_.groups;
    memory::dims dims{l_.c_out / groups, l_.c_in / groups, l_.kernel, l_.kernel};
    if (groups > 1) dims.insert(dims.begin(), groups);
    const auto free = [&](const memory& m) {
      return form_.blocked ? memory::desc(m.get_desc().get_dims(), form_.type, Tag::any) : m.get_desc();
    };
    const Tag tag = groups == 1 ? Tag::ohwi : depthwise ? Tag::hwigo : Tag::gohwi;
    weighted(dims, tag, groups > 1 ? 3 : 1, [&](const memory::desc& weights, const memory::desc& bias) {
      return dnnl::convolution_forward::primitive_desc(
          engine_, inference, algorithm::convolution_auto, free(x_), weights, bias, free(y_), both(l_.stride),
          both(l_.dilation - 1), both(l_.pad), both(l_.pad), attributes_);
    });
  }

  /// As a matmul, or (in place of a blocked form) as an inner product.
  void fully_connected() {
    if (form_.blocked) {
      return weighted({l_.c_out, l_.c_in}, Tag::ab, 1,
                      [&](const memory::desc& weights, const memory::desc& bias) {
                        return dnnl::inner_product_forward::primitive_desc(
                            engine_, inference, x_.get_desc(), weights, bias, y_.get_desc(), attributes_);
                      });
    }
    weighted({l_.c_in, l_.c_out}, Tag::ba, 2, [&](const memory::desc& weights, const memory::desc& bias) {
      return dnnl::matmul::primitive_desc(engine_, x_.get_desc(), weights, bias.reshape({1, l_.c_out}),
                                          y_.get_desc(), attributes_);
    });
  }

  void pooling() {
    const auto kind = l_.op == "max_pool" ? algorithm::pooling_max : algorithm::pooling_avg_exclude_padding;
    finish(dnnl::pooling_forward::primitive_desc(engine_, inference, kind, x_.get_desc(), y_.get_desc(),
                                                 both(l_.stride), both(l_.kernel), both(0), both(l_.pad),
                                                 both(l_.pad)));
  }

  void softmax() {
    finish(dnnl::softmax_forward::primitive_desc(engine_, inference, algorithm::softmax_accurate,
                                                 x_.get_desc(), y_.get_desc(), 1));
  }

  void binary() {
    const bool add = l_.op == "add";
    const memory second = arguments_[DNNL_ARG_SRC_1] = load(w_.inputs[1]);
    if (quantized()) {
      require(add);  // it takes no zero points, but those of a sum make one constant
      auto offset = static_cast<float>(zero_point(w_.output));
      for (const std::size_t i : {0U, 1U}) {
        const float ratio = scale(w_.inputs[i]) / scale(w_.output);
        set_scales(i == 0 ? DNNL_ARG_SRC_0 : DNNL_ARG_SRC_1, {ratio});
        offset -= ratio * static_cast<float>(zero_point(w_.inputs[i]));
      }
      dnnl::post_ops then;
      then.append_eltwise(algorithm::eltwise_linear, 1, offset);
      attributes_.set_post_ops(then);
    }
    finish(dnnl::binary::primitive_desc(engine_, add ? algorithm::binary_add : algorithm::binary_mul,
                                        x_.get_desc(), second.get_desc(), y_.get_desc(), attributes_));
  }

  void activation() {
    const auto kind = l_.op == "sigmoid" ? algorithm::eltwise_logistic
                      : l_.op == "tanh"  ? algorithm::eltwise_tanh
                                         : algorithm::eltwise_hardswish;
    finish(dnnl::eltwise_forward::primitive_desc(engine_, inference, kind, x_.get_desc(), y_.get_desc(),
                                                 1.0F / 6, 0.5F));
  }

  void prelu() {
    const std::vector<double> reals = detail::reference::reals(w_.inputs[1]);
    const std::vector<float> slopes(reals.begin(), reals.end());
    const memory alpha = arguments_[DNNL_ARG_WEIGHTS] =
        load(ConstView<Float32>(slopes, w_.inputs[1].shape()));
    finish(dnnl::prelu_forward::primitive_desc(engine_, inference, x_.get_desc(), alpha.get_desc(),
                                               y_.get_desc()));
  }

  /// The norms work on stored values, so the quantisation goes into their coefficients.
  float set_gamma_and_beta(std::size_t gamma) {
    const float step = scale(w_.output);
    arguments_[DNNL_ARG_SCALE] =
        per_channel(w_.inputs[gamma], [&](double g, std::size_t) { return g / step; });
    arguments_[DNNL_ARG_SHIFT] = per_channel(
        w_.inputs[gamma + 1], [&](double b, std::size_t) { return b / step + zero_point(w_.output); });
    return 1e-5F / (scale(w_.inputs[0]) * scale(w_.inputs[0]));
  }

  void batch_norm() {
    using enum dnnl::normalization_flags;
    const float epsilon = set_gamma_and_beta(3);
    const double step = scale(w_.inputs[0]);
    arguments_[DNNL_ARG_MEAN] =
        per_channel(w_.inputs[1], [&](double m, std::size_t) { return m / step + zero_point(w_.inputs[0]); });
    arguments_[DNNL_ARG_VARIANCE] =
        per_channel(w_.inputs[2], [&](double v, std::size_t) { return v / (step * step); });
    finish(dnnl::batch_normalization_forward::primitive_desc(
        engine_, inference, x_.get_desc(), y_.get_desc(), epsilon, use_global_stats | use_scale | use_shift));
  }

  void instance_norm() {
    using enum dnnl::normalization_flags;
    finish(dnnl::group_normalization_forward::primitive_desc(engine_, inference, x_.get_desc(), y_.get_desc(),
                                                             l_.c_in, set_gamma_and_beta(1),
                                                             use_scale | use_shift));
  }

  void lrn() {
    const memory::desc plain = x_.get_desc();
    const memory::desc data =
        form_.blocked ? memory::desc(plain.get_dims(), plain.get_data_type(), Tag::nChw8c) : plain;
    finish(dnnl::lrn_forward::primitive_desc(engine_, inference, algorithm::lrn_across_channels, data, data,
                                             l_.kernel, lrn_alpha * static_cast<float>(l_.kernel), 0.75F, 1));
  }

  void resize() {
    finish(dnnl::resampling_forward::primitive_desc(engine_, inference, algorithm::resampling_linear,
                                                    x_.get_desc(), y_.get_desc()));
  }

  void permute() {
    require(form_.layout == NHWC && l_.h > 0);
    add_reorder(x_, memory(describe(w_.inputs[0], NCHW), engine_, y_.get_data_handle()));
  }

  void concat() {
    const memory second = load(w_.inputs[1]);
    const dnnl::concat::primitive_desc chosen(engine_, y_.get_desc(), 1, {x_.get_desc(), second.get_desc()});
    add_step(dnnl::concat(chosen),
             {{DNNL_ARG_MULTIPLE_SRC, x_}, {DNNL_ARG_MULTIPLE_SRC + 1, second}, {DNNL_ARG_DST, y_}});
  }

  void convert() {
    if (quantized()) set_quantization(DNNL_ARG_DST, w_.output);
    finish(dnnl::reorder::primitive_desc(x_, y_, attributes_));
  }

  static memory::dims both(Index value) { return {value, value}; }

  const Workload& w_;
  const Layer& l_;
  Form form_;
  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream_{engine_};
  memory x_;
  memory y_;
  dnnl::primitive_attr attributes_;
  Arguments arguments_;
  std::vector<memory> held_;
  std::vector<std::pair<dnnl::primitive, std::vector<dnnl_exec_arg_t>>> steps_;
};

}  // namespace

std::vector<OneDnnForm> onednn_forms(const Workload& w) {
  using Types = std::map<std::string, Type>;
  const Types eight_bit{{"u8", Type::u8}, {"s8", Type::s8}};
  std::map<DataType, Types> types{{Float32, {{"f32", Type::f32}}},
                                  {Float16, {{"f16", Type::f16}}},
                                  {QAsymm8, eight_bit},
                                  {QAsymmS8, eight_bit}};
  std::vector<OneDnnForm> forms;
  for (const auto& [name, type] : types[w.precision.type]) {
    for (const Form form : {Form{NHWC, type}, {NCHW, type}, {NHWC, type, true}, {NCHW, type, true}}) {
      try {
        const auto program = std::make_shared<Program>(w, form);
        forms.push_back({fmt::format("{} {}{} {}", name, name_of(form.layout),
                                     form.blocked ? " reordered" : "", program->kernel),
                         [program] { program->run(); }, [program] { program->fetch(); }});
      } catch (const Unsuitable&) {
        continue;
      } catch (const dnnl::error& error) {
        if (error.status != dnnl_unimplemented) throw;
      }
    }
  }
  return forms;
}

std::string onednn_version() {
  return fmt::format("{}.{}.{}", dnnl_version()->major, dnnl_version()->minor, dnnl_version()->patch);
}

}  // namespace nnkern::bench
