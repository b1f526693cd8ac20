import numpy as np
import pytest

from lpexplore.experiments.mean import gradient_error


@pytest.mark.parametrize(("loss_scale", "vanishes"), [(1, True), (1024, False)])
def test_the_gradients_error_is_that_of_numpys_float16(loss_scale, vanishes):
    chart = gradient_error(loss_scale)
    exact = loss_scale / np.array(chart.x)
    expected = 100 * abs(exact.astype(np.float16) - exact) / exact
    assert chart.series["float16"] == pytest.approx(expected.tolist())
    assert (chart.series["float16"][-1] == 100) == vanishes
    assert max(chart.series["bfloat16"]) < 100 * 2**-8
