"""Checks the importer's mapping of each operator and option against LiteRT."""

import numpy as np
from operator_cases import all_models, litert_outputs
from tflite_writer import ProgramTest, model_file, model_inputs, run_tests


class Operators(ProgramTest):
    def test_results_agree_with_litert(self):
        for name, operators, exact in all_models():
            with self.subTest(name):
                inputs = [self.write(f"{i}.npy", t.data) for i, t in enumerate(model_inputs(operators))]
                outputs = self.outputs(self.write("model.tflite", model_file(operators)), *inputs)
                for got, expected in zip(outputs, litert_outputs(operators), strict=True):
                    self.assertEqual((got.dtype, got.shape), (expected.dtype, expected.shape))
                    # LiteRT rounds ties away from zero, and some integer results twice.
                    allowed = 2e-5 * np.abs(expected).max() if got.dtype.kind == "f" else 1
                    error = np.abs(got.astype(float) - expected.astype(float)).max()
                    self.assertLessEqual(error, 0 if exact else allowed)


if __name__ == "__main__":
    run_tests()
