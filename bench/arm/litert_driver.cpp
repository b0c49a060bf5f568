// litert_driver MODEL INPUT.npy...
//
// Runs a model three times on LiteRT's CPU back end, which uses one thread unless asked for more. The first
// run finishes preparing; the other two each lie between a pair of getppid() calls.
#include <unistd.h>

#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iterator>
#include <string>
#include <vector>

// The wheel has no headers. Every handle is a pointer, and every call returns 0 for success.
extern "C" {
using Handle = void*;
int LiteRtCreateEnvironment(int option_count, const void* options, Handle* environment);
int LiteRtCreateModelFromFile(Handle environment, const char* path, Handle* model);
int LiteRtCreateOptions(Handle* options);
int LiteRtSetOptionsHardwareAccelerators(Handle options, int accelerators);
int LiteRtCreateCompiledModel(Handle environment, Handle model, Handle options, Handle* compiled);
int LiteRtGetModelSignature(Handle model, std::size_t index, Handle* signature);
int LiteRtGetSignatureSubgraph(Handle signature, Handle* subgraph);
int LiteRtGetSubgraphInput(Handle subgraph, std::size_t index, Handle* tensor);
int LiteRtGetNumSignatureInputs(Handle signature, std::size_t* count);
int LiteRtGetNumSignatureOutputs(Handle signature, std::size_t* count);
int LiteRtGetSignatureInputTensorByIndex(Handle signature, std::size_t index, Handle* tensor);
int LiteRtGetSignatureOutputTensorByIndex(Handle signature, std::size_t index, Handle* tensor);
int LiteRtGetCompiledModelInputBufferRequirements(Handle compiled, std::size_t signature, std::size_t index,
                                                  Handle* requirements);
int LiteRtGetCompiledModelOutputBufferRequirements(Handle compiled, std::size_t signature, std::size_t index,
                                                   Handle* requirements);
int LiteRtGetRankedTensorType(Handle tensor, void* type);
int LiteRtCreateManagedTensorBufferFromRequirements(Handle environment, const void* type, Handle requirements,
                                                    Handle* buffer);
int LiteRtGetTensorBufferPackedSize(Handle buffer, std::size_t* bytes);
int LiteRtLockTensorBuffer(Handle buffer, void** data, int mode);
int LiteRtUnlockTensorBuffer(Handle buffer);
int LiteRtRunCompiledModel(Handle compiled, std::size_t signature, std::size_t input_count, Handle* inputs,
                           std::size_t output_count, Handle* outputs);
}

#define CHECK(call) require((call) == 0, #call " failed")

namespace {

constexpr int cpu_accelerator = 1, lock_to_write = 1;
constexpr std::size_t first_signature = 0;
constexpr int marked_runs = 2;

void require(bool condition, const std::string& complaint) {
  if (condition) return;
  std::fprintf(stderr, "%s\n", complaint.c_str());
  std::exit(1);
}

Handle make_buffer(Handle environment, Handle tensor, Handle requirements) {
  alignas(std::max_align_t) char type[512];  // ample room for a structure that is only passed on
  Handle buffer;
  CHECK(LiteRtGetRankedTensorType(tensor, type));
  CHECK(LiteRtCreateManagedTensorBufferFromRequirements(environment, type, requirements, &buffer));
  return buffer;
}

void fill_from_npy(Handle buffer, const std::string& path) {
  std::ifstream stream(path, std::ios::binary);
  const std::string file(std::istreambuf_iterator<char>(stream), {});
  // A file begins with its magic, version and header length. The header's text follows, and ends in a
  // newline.
  constexpr std::size_t least_preamble = 10;
  const std::size_t start = file.find('\n', least_preamble) + 1;
  std::size_t bytes;
  void* data;
  CHECK(LiteRtGetTensorBufferPackedSize(buffer, &bytes));
  require(start > 0 && file.size() - start == bytes, path + " does not have its input's size");
  CHECK(LiteRtLockTensorBuffer(buffer, &data, lock_to_write));
  std::memcpy(data, file.data() + start, bytes);
  CHECK(LiteRtUnlockTensorBuffer(buffer));
}

/// The files are in the graph's order, which need not be the signature's.
std::size_t position_in_graph(Handle signature, Handle tensor) {
  Handle subgraph, input;
  CHECK(LiteRtGetSignatureSubgraph(signature, &subgraph));
  for (std::size_t i = 0;; ++i) {
    CHECK(LiteRtGetSubgraphInput(subgraph, i, &input));
    if (input == tensor) return i;
  }
}

}  // namespace

int main(int argc, char** argv) {
  require(argc >= 2, "usage: litert_driver MODEL INPUT.npy...");
  const std::vector<std::string> files(argv + 2, argv + argc);
  Handle environment, model, options, compiled, signature, tensor, requirements;
  CHECK(LiteRtCreateEnvironment(0, nullptr, &environment));
  CHECK(LiteRtCreateModelFromFile(environment, argv[1], &model));
  CHECK(LiteRtCreateOptions(&options));
  CHECK(LiteRtSetOptionsHardwareAccelerators(options, cpu_accelerator));
  CHECK(LiteRtCreateCompiledModel(environment, model, options, &compiled));
  CHECK(LiteRtGetModelSignature(model, first_signature, &signature));

  std::size_t input_count, output_count;
  CHECK(LiteRtGetNumSignatureInputs(signature, &input_count));
  CHECK(LiteRtGetNumSignatureOutputs(signature, &output_count));
  require(files.size() == input_count, "the model has " + std::to_string(input_count) + " inputs");
  std::vector<Handle> inputs, outputs;
  for (std::size_t i = 0; i < input_count; ++i) {
    CHECK(LiteRtGetSignatureInputTensorByIndex(signature, i, &tensor));
    CHECK(LiteRtGetCompiledModelInputBufferRequirements(compiled, first_signature, i, &requirements));
    inputs.push_back(make_buffer(environment, tensor, requirements));
    fill_from_npy(inputs.back(), files.at(position_in_graph(signature, tensor)));
  }
  for (std::size_t i = 0; i < output_count; ++i) {
    CHECK(LiteRtGetSignatureOutputTensorByIndex(signature, i, &tensor));
    CHECK(LiteRtGetCompiledModelOutputBufferRequirements(compiled, first_signature, i, &requirements));
    outputs.push_back(make_buffer(environment, tensor, requirements));
  }

  const auto run = [&] {
    return LiteRtRunCompiledModel(compiled, first_signature, input_count, inputs.data(), output_count,
                                  outputs.data());
  };
  CHECK(run());
  for (int i = 0; i < marked_runs; ++i) {
    getppid();
    const int status = run();
    getppid();
    require(status == 0, "a repeated run failed");
  }
}
