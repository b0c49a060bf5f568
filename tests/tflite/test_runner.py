"""What the two runners share: inputs by name, and streams."""

import numpy as np
from tflite_writer import Operator, ProgramTest, Tensor, model_file, run_tests


def difference(*names):
    a, b, y = (Tensor(np.zeros(3, np.float32), name=name) for name in names)
    return model_file([Operator("SUB", [a, b], [y])])


class Runner(ProgramTest):
    def setUp(self):
        super().setUp()
        self.model = self.write("model.tflite", difference("a", "a=b", "y"))
        self.a = self.write("a.npy", np.float32([5, 6, 7]))
        self.b = self.write("x=1.npy", np.float32([1, 1, 2]))

    def refused(self, pattern, *arguments):
        done = self.start(*arguments, "--out", self.folder / "out")
        self.assertEqual((done.returncode, done.stdout), (2, ""))
        self.assertIn(pattern, done.stderr)
        self.assertFalse((self.folder / "out").exists())

    def test_inputs_by_name_in_any_order(self):
        a, b = f"a={self.a}", f"a=b={self.b}"
        for inputs in (self.a, self.b), (a, b), (b, a), (self.b, a), (b, self.a):
            with self.subTest(inputs):
                np.testing.assert_array_equal(self.outputs(self.model, *inputs)[0], [4, 5, 5])

    def test_wrong_names(self):
        self.refused('input "a" is given twice', self.model, f"a={self.a}", f"a={self.b}")
        self.refused('The model takes: "a" float32 [3], "a=b"', self.model, self.a, f"c={self.b}")

    def test_names_are_printed_without_control_characters(self):
        model = self.write("model.tflite", difference("a", "b\x1b[2J\n", "y"))
        lines = self.start(model, self.a, self.b).stdout.splitlines()
        self.assertEqual(lines[:2], ['input0 "a" float32 [3]', 'input1 "b?[2J?" float32 [3]'])
        self.assertRegex(lines[2], '^output0 "y" ')

    def test_a_stream_counts_runs_on_axis_0(self):
        runs = np.arange(12, dtype=np.float32).reshape(4, 3)
        a, b = self.write("a.npy", runs**2), self.write("b.npy", np.asfortranarray(runs))
        np.testing.assert_array_equal(self.outputs(self.model, a, b, "--stream")[0], runs**2 - runs)
        self.refused("holds 2 runs", self.model, a, self.write("b.npy", runs[:2]), "--stream")
        self.refused("at least one run", self.model, self.write("a.npy", runs[:0]), b, "--stream")
        self.refused("[3]", self.model, self.write("a.npy", runs[0]), b, "--stream")

    def test_preferring_memory_keeps_halves(self):
        halves = np.random.default_rng(0).integers(-8, 8, (64, 128)).astype(np.float16)
        weights, x, y = (Tensor(np.zeros(shape, np.float32)) for shape in (halves.shape, (1, 128), (1, 64)))
        operators = [
            Operator("DEQUANTIZE", [Tensor(halves, True)], [weights]),
            Operator("FULLY_CONNECTED", [x, weights], [y]),
        ]
        arguments = (
            self.write("m.tflite", model_file(operators)),
            self.write("x.npy", np.ones((1, 128), np.float32)),
        )
        for goal, least in ("memory", halves.nbytes), ("speed", 2 * halves.nbytes):
            name, size = self.start(*arguments, "--prefer", goal).stdout.splitlines()[-1].split()
            self.assertEqual(name, "weights_bytes")
            self.assertTrue(least <= int(size) <= 1.15 * least, size)
            np.testing.assert_array_equal(self.outputs(*arguments, "--prefer", goal)[0][0], halves.sum(1))

    def test_a_failed_run_of_a_stream_is_named_and_nothing_is_written(self):
        table, index = Tensor(np.float32([5, 6, 7]), True), Tensor(np.zeros(1, np.int32))
        lookup = Operator("GATHER", [table, index], [Tensor(np.zeros(1, np.float32))], "Gather")
        model = self.write("model.tflite", model_file([lookup]))
        self.refused("run 2: ", model, self.write("i.npy", np.int32([[0], [2], [3]])), "--stream")


if __name__ == "__main__":
    run_tests()
