"""LeNet and ResNet-18, for images of any size."""

from torch import nn


def lenet(channels, side, classes, widths=(20, 50, 500)):
    first, second, hidden = widths
    return nn.Sequential(
        *(nn.Conv2d(channels, first, 5), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Conv2d(first, second, 5), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(second * ((side - 12) // 4) ** 2, hidden), nn.ReLU()),
        nn.Linear(hidden, classes),
    )


def small_lenet(channels, side, classes):
    return lenet(channels, side, classes, (8, 16, 120))


def _normalised(inputs, outputs, size, stride=1):
    convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs))


def small_cnn(channels, side, classes):
    def stage(inputs, outputs):
        convolution = nn.Conv2d(inputs, outputs, 3, bias=False)
        return convolution, nn.MaxPool2d(2), nn.BatchNorm2d(outputs), nn.ReLU()

    return nn.Sequential(
        *(*stage(channels, 16), *stage(16, 32), nn.Flatten()),
        *(nn.Linear(32 * ((side - 6) // 4) ** 2, 128), nn.ReLU(), nn.Linear(128, classes)),
    )


class _Residual(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        stride = outputs // inputs
        self.body = nn.Sequential(
            _normalised(inputs, outputs, 3, stride), nn.ReLU(), _normalised(outputs, outputs, 3)
        )
        self.skip = nn.Identity() if stride == 1 else _normalised(inputs, outputs, 1, stride)

    def forward(self, x):
        return (self.body(x) + self.skip(x)).relu()


def resnet18(channels, side, classes):
    stem = [_normalised(channels, 64, 3), nn.ReLU()]
    if side > 64:
        stem = [_normalised(channels, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)]
    widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
    blocks = map(_Residual, widths, widths[1:])
    return nn.Sequential(
        *stem, *blocks, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, classes)
    )


NETWORKS = {
    "lenet": lenet,
    "small_lenet": small_lenet,
    "small_cnn": small_cnn,
    "resnet18": resnet18,
}
