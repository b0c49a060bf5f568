"""Trains the network of main.cpp, and writes the three .inc files beside this script.

Needs numpy and scikit-learn. README.md credits the data.
"""

from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

Array = NDArray[np.float64]
EPOCHS, BATCH, EPSILON = 40, 32, 1e-5
random = np.random.default_rng(0)


def patches(x: Array) -> Array:
    """The padded 3x3 neighbourhood of each pixel of an NHWC image, flattened as [KH, KW, C]."""
    windows = sliding_window_view(np.pad(x, ((0, 0), (1, 1), (1, 1), (0, 0))), (3, 3), axis=(1, 2))
    return windows.transpose(0, 1, 2, 4, 5, 3).reshape(*x.shape[:3], -1)


class Block:
    """A 3x3 convolution, a batch norm and a ReLU."""

    def __init__(self, inputs: int, outputs: int) -> None:
        self.weights = random.normal(0, (2 / (9 * inputs)) ** 0.5, (outputs, 3, 3, inputs))
        self.gamma, self.beta = np.ones(outputs), np.zeros(outputs)
        self.mean, self.variance = np.zeros(outputs), np.ones(outputs)

    def forward(self, x: Array, training: bool) -> Array:
        self.patches = patches(x)
        sums = self.patches @ self.weights.reshape(len(self.weights), -1).T
        if training:
            self.mean, self.variance = sums.mean((0, 1, 2)), sums.var((0, 1, 2))
        self.normal = (sums - self.mean) / np.sqrt(self.variance + EPSILON)
        self.y = np.maximum(self.normal * self.gamma + self.beta, 0)
        return self.y

    def backward(self, dy: Array) -> tuple[Array, list[Array]]:
        """The gradient of the input, and those of the weights, gamma and beta."""
        dy = dy * (self.y > 0)
        dgamma, dbeta = (dy * self.normal).sum((0, 1, 2)), dy.sum((0, 1, 2))
        centred = dy - (dbeta + self.normal * dgamma) / (dy.size // len(dbeta))
        dsums = centred * self.gamma / np.sqrt(self.variance + EPSILON)
        dweights = np.tensordot(dsums, self.patches, ((0, 1, 2), (0, 1, 2))).reshape(self.weights.shape)
        flipped = self.weights[:, ::-1, ::-1].transpose(1, 2, 0, 3).reshape(-1, self.weights.shape[3])
        return patches(dsums) @ flipped, [dweights, dgamma, dbeta]


class Network:
    """Two blocks, 2x2 max pooling and a fully connected layer."""

    def __init__(self) -> None:
        self.blocks = [Block(1, 16), Block(16, 32)]
        self.weights, self.bias = random.normal(0, 0.02, (10, 4 * 4 * 32)), np.zeros(10)

    def parameters(self) -> list[Array]:
        return [p for b in self.blocks for p in (b.weights, b.gamma, b.beta)] + [self.weights, self.bias]

    def forward(self, x: Array, training: bool) -> Array:
        for block in self.blocks:
            x = block.forward(x, training)
        self.cells = x.reshape(-1, 4, 2, 4, 2, 32)
        self.pooled = self.cells.max((2, 4), keepdims=True)
        return self.pooled.reshape(len(x), -1) @ self.weights.T + self.bias

    def gradients(self, x: Array, labels: Array) -> list[Array]:
        """Of the cross-entropy, in the order of `parameters`."""
        scores = self.forward(x, training=True)
        odds = np.exp(scores - scores.max(1, keepdims=True))
        dscores = (odds / odds.sum(1, keepdims=True) - (labels[:, None] == np.arange(10))) / len(x)
        found = [dscores.T @ self.pooled.reshape(len(x), -1), dscores.sum(0)]
        dpooled = (dscores @ self.weights).reshape(self.pooled.shape)
        dy = ((self.cells == self.pooled) * dpooled).reshape(-1, 8, 8, 32)
        for block in reversed(self.blocks):
            dy, own = block.backward(dy)
            found = own + found
        return found


def train(images: Array, labels: Array) -> Network:
    """Gradient descent with momentum, weight decay and a cosine schedule."""
    network = Network()
    velocities = [np.zeros_like(p) for p in network.parameters()]
    for epoch in range(EPOCHS):
        rate = 0.02 * (1 + np.cos(np.pi * epoch / EPOCHS)) / 2
        for batch in np.array_split(random.permutation(len(images)), len(images) // BATCH):
            gradients = network.gradients(images[batch], labels[batch])
            for parameter, gradient, velocity in zip(
                network.parameters(), gradients, velocities, strict=True
            ):
                velocity[...] = 0.9 * velocity + gradient + 1e-3 * parameter
                parameter -= rate * velocity
    network.forward(images, training=True)  # leaves the statistics of the whole set
    return network


def write(name: str, rows: list[Array], form: str) -> None:
    lines = ("".join(form.format(value) + "," for value in row.ravel()) + "\n" for row in rows)
    Path(__file__).with_name(name).write_text("// Written by train.py.\n" + "".join(lines))


def main() -> None:
    digits = load_digits()
    samples = np.column_stack([digits.data, digits.target])
    seen, held_out = train_test_split(samples, test_size=0.25, random_state=0, stratify=digits.target)
    network = train(seen[:, :64].reshape(-1, 8, 8, 1) / 16, seen[:, 64])
    answers = network.forward(held_out[:, :64].reshape(-1, 8, 8, 1) / 16, training=False).argmax(1)
    print(f"{(answers == held_out[:, 64]).mean():.1%} of {len(held_out)} held-out samples are right")

    tensors = [t for b in network.blocks for t in (b.weights, b.mean, b.variance, b.gamma, b.beta)]
    tensors += [network.weights, network.bias]
    write("weights.inc", [row for t in tensors for row in np.atleast_2d(t)], "{:.4f}F")
    write("calibration.inc", list(seen[:100]), "{:.0f}")
    write("held_out.inc", list(held_out), "{:.0f}")


if __name__ == "__main__":
    main()
