#include "import.hpp"

#include <fmt/ranges.h>

#include <set>

#include "operation.hpp"

namespace nnkern::tflite {
namespace {

Index bytes_of(const TensorInfo& info) { return info.shape.elements() * element_size(info.type); }

Mapping mapping_of(schema::Code code) {
  for (const auto family : {weighted_mapping, elementwise_mapping, statistics_mapping, movement_mapping}) {
    if (const Mapping mapping = family(code)) return mapping;
  }
  return nullptr;
}

/// Carries on after an operator that it cannot map, so as to find everything that is unsupported.
class Importer {
 public:
  Importer(Model& model, const Limits& limits) : model_(model), limits_(limits) {}

  Plan import(const std::map<std::size_t, Shape>& shapes, const CompileOptions& options) {
    const schema::Subgraph& subgraph = model_.subgraph();
    std::size_t number = 0;
    for (const std::int32_t index : listed(subgraph.inputs())) {
      const auto given = shapes.find(number++);
      attempt([&] { add_input(index, given != shapes.end() ? &given->second : nullptr); });
    }
    for (const schema::Operator* op : listed(subgraph.operators())) {
      if (attempt([&] { add_operator(*op); })) continue;
      for (const std::int32_t index : listed(op->outputs())) attempt([&] { add_input(index); });
    }
    for (const std::int32_t index : listed(subgraph.outputs())) {
      attempt([&] {
        const Slot& output = read(index);
        graph_.output(output.tensor.data != nullptr ? graph_.borrowed_constant(output.tensor.view())
                                                    : output.value);
      });
    }
    if (!unsupported_.empty()) throw BadInput("unsupported: {}", fmt::join(unsupported_, "; "));
    if (!fault_.empty()) throw BadInput("{}", fault_);
    return checked(graph_.compile(options));
  }

 private:
  template <class Step>
  bool attempt(const Step& step) {
    try {
      step();
      return true;
    } catch (const Unsupported& missing) {
      unsupported_.insert(missing.what());
    } catch (const BadInput& error) {
      if (fault_.empty()) fault_ = error.what();
    }
    return false;
  }

  /// Also stands in for the output of an operator that failed.
  void add_input(std::int32_t index, const Shape* shape = nullptr) {
    const std::size_t number = model_.tensor_number(index);
    TensorEntry tensor = model_.tensor(number);
    tensor.data = nullptr;
    if (shape != nullptr) model_.check_size(tensor.name, tensor.type, tensor.shape = *shape);
    const Value value = graph_.input({tensor.type, tensor.shape, tensor.quantization}, tensor.name);
    if (!value.valid()) throw BadInput("{}", value.check().error());
    slots_[number] = {std::move(tensor), value};
  }

  const Slot& read(std::int32_t index) {
    const std::size_t number = model_.tensor_number(index);
    auto found = slots_.find(number);
    if (found == slots_.end()) {
      TensorEntry tensor = model_.tensor(number);
      if (tensor.shape.elements() == 0) tensor.data = model_.allocate(0);
      if (tensor.data == nullptr)
        throw BadInput("tensor \"{}\" is read before anything has written it", tensor.name);
      found = slots_.emplace(number, Slot{std::move(tensor), {}, true}).first;
    }
    count_if_constant(found->second);
    return found->second;
  }

  void count_if_constant(const Slot& slot) {
    if (slot.fixed) constant_bytes_ += bytes_of({slot.tensor.type, slot.tensor.shape});
    if (constant_bytes_ > limits_.constant_bytes)
      throw BadInput("the constants pass the limit of {} bytes", limits_.constant_bytes);
  }

  void add_operator(const schema::Operator& stored) {
    const schema::Code code = model_.code_of(stored);
    const Mapping mapping = mapping_of(code);
    if (mapping == nullptr) throw Unsupported("{}", model_.name_of(stored));
    std::vector<const Slot*> inputs;
    for (const std::int32_t index : listed(stored.inputs()))
      inputs.push_back(index == -1 ? nullptr : &read(index));
    std::vector<TensorEntry> outputs;
    for (const std::int32_t index : listed(stored.outputs()))
      outputs.push_back(model_.tensor(model_.tensor_number(index)));
    if (outputs.empty()) throw BadInput("{} has no output", model_.name_of(stored));
    const auto all_inputs = [&](const auto& test) {
      return std::all_of(inputs.begin(), inputs.end(),
                         [&](const Slot* slot) { return slot == nullptr || test(*slot); });
    };
    // Converters compute shapes with operators, whose results later operators need as parameters.
    const bool at_once = code == schema::Code::SHAPE ||
                         ((outputs[0].type == Int32 || outputs[0].type == Int64) &&
                          all_inputs([](const Slot& slot) { return slot.tensor.data != nullptr; }));
    const bool fixed = at_once || all_inputs([](const Slot& slot) { return slot.fixed; });

    Graph apart;
    const Operation op(at_once ? apart : graph_, stored, code, model_.name_of(stored), inputs, outputs);
    const std::vector<Value> values = mapping(op);
    if (values.size() != outputs.size())
      op.malformed(fmt::format("there are {} outputs, expected {}", outputs.size(), values.size()));
    std::vector<Slot> results;
    for (std::size_t i = 0; i < values.size(); ++i) {
      results.push_back({accepted(op, values[i], outputs[i]), values[i], fixed});
      count_if_constant(results.back());
    }
    if (at_once) evaluate(apart, results);
    for (flatbuffers::uoffset_t i = 0; i < results.size(); ++i) {
      slots_[model_.tensor_number(stored.outputs()->Get(i))] = std::move(results[i]);
    }
  }

  /// The declared tensor, with the shape that was inferred: like TFLite, the importer trusts no other.
  TensorEntry accepted(const Operation& op, const Value& value, TensorEntry declared) const {
    if (!value.valid()) throw BadInput("{}", value.check().error());
    if (value.type() != declared.type)
      op.unsupported(fmt::format("that gives {} in place of {}", declared.type, value.type()));
    if (value.quantization() != declared.quantization) op.unsupported("that changes the quantisation");
    model_.check_size(declared.name, value.type(), value.shape());
    declared.shape = value.shape();
    declared.data = nullptr;
    return declared;
  }

  void evaluate(Graph& graph, std::vector<Slot>& results) {
    std::vector<AnyView> views;
    for (Slot& slot : results) {
      graph.output(std::exchange(slot.value, {}));
      TensorEntry& tensor = slot.tensor;
      views.emplace_back(tensor.type, model_.allocate(bytes_of({tensor.type, tensor.shape})), tensor.shape,
                         tensor.quantization);
      tensor.data = views.back().data();
    }
    checked(checked(graph.compile()).run(std::span<AnyConstView>(), views));
  }

  Model& model_;
  Limits limits_;
  Graph graph_;
  std::map<std::size_t, Slot> slots_;
  Index constant_bytes_ = 0;
  std::set<std::string> unsupported_;
  std::string fault_;  ///< the first; later ones may follow from it
};

}  // namespace

Plan import_model(Model& model, const std::map<std::size_t, Shape>& shapes, const Limits& limits,
                  const CompileOptions& options) {
  return Importer(model, limits).import(shapes, options);
}

Buffers::Buffers(std::span<const TensorInfo> tensors) {
  for (const TensorInfo& info : tensors) {
    memory_.push_back(checked(Tensor<QAsymm8>::create({bytes_of(info)})));
    views_.emplace_back(info.type, memory_.back().data(), info.shape, info.quantization);
  }
}

void check_run_bytes(const Plan& plan, int threads, const Limits& limits) {
  Index bytes = std::min(checked(plan.scratch_size(threads)), INT64_MAX / 2);
  for (const TensorInfo& info : plan.inputs()) bytes += bytes_of(info);
  for (const TensorInfo& info : plan.outputs()) bytes += bytes_of(info);
  if (bytes > limits.run_bytes)
    throw BadInput("a run needs {} bytes, but the limit is {}", bytes, limits.run_bytes);
}

}  // namespace nnkern::tflite
