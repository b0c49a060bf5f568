// The libFuzzer target. Each input is searched for EXIF data, and read as a .npy file, or imported as a model
// and run.
#include "bad_input.hpp"
#include "exif.hpp"
#include "import.hpp"
#include "metadata.hpp"
#include "npy.hpp"

namespace nnkern::tflite {
namespace {

/// Small enough for any model within them to run in moments.
constexpr Limits limits{
    .tensor_bytes = 1 << 14, .constant_bytes = 1 << 18, .run_bytes = 1 << 24, .operands = 256};

/// The seeds hold arrays of this shape.
void read_as_every_type(std::string_view file) {
  for (const DataType type : {Float32, Float16, QAsymm8, QAsymmS8, QSymm16, Int32, Int64, Boolean}) {
    const TensorInfo info{type, {2, 3, 4}};
    try {
      read_npy(file, Buffers({&info, 1}).views()[0]);
    } catch (const BadInput&) {  // NOLINT(bugprone-empty-catch): a refusal is a right answer
    }
  }
}

/// A plan that has compiled must run.
void import_and_run(std::string_view file) try {
  Model model(file, limits);
  std::map<std::size_t, Shape> shapes;
  for (Shape shape : model.input_signatures()) {
    std::replace(shape.begin(), shape.end(), Index{-1}, Index{2});
    shapes.emplace(shapes.size(), shape);
  }
  const Plan plan = import_model(model, shapes, limits, {});
  check_run_bytes(plan, 1, limits);
  plan.run(Buffers(plan.inputs()).views(), Buffers(plan.outputs()).views()).value();
  pixel_ranges(model, 0, 3);
} catch (const BadInput&) {  // NOLINT(bugprone-empty-catch): a refusal is a right answer
}

}  // namespace
}  // namespace nnkern::tflite

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view file(reinterpret_cast<const char*>(data), size);
  nnkern::tflite::orientation_of(file);
  nnkern::tflite::is_npy(file) ? nnkern::tflite::read_as_every_type(file)
                               : nnkern::tflite::import_and_run(file);
  return 0;
}
