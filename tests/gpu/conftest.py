import pytest


@pytest.fixture(params=["desktop", "mobile"])
def profile(request):
    return request.param
