import copy

import pytest

torch = pytest.importorskip("torch")

from skyleaf.training.depthwise import speed_up_depthwise


@pytest.mark.parametrize(("kernel", "stride"), [(5, 1), (5, 2), (3, 2)])
@pytest.mark.parametrize("size", [(12, 8), (9, 11)])
def test_outputs_and_gradients_are_those_of_pytorchs_own(kernel, stride, size):
    torch.manual_seed(0)
    plain = torch.nn.Conv2d(4, 4, kernel, stride, kernel // 2, groups=4, bias=False)
    quick = speed_up_depthwise(copy.deepcopy(plain))
    assert type(quick) is not type(plain)
    features = torch.randn(3, 4, *size).to(memory_format=torch.channels_last).requires_grad_()
    expected, found = (
        (output := layer(features), *torch.autograd.grad(output.sin().sum(), [features, layer.weight]))
        for layer in (plain, quick)
    )
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)
