import pytest

import ascdsl as asc


@pytest.fixture(params=["dav-2201", "dav-3510"])
def target(request):
    with asc.options(target=request.param):
        yield request.param
