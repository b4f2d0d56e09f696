from fragpack.model import Plan
from small_cases import HOSTILE, busy


def test_a_plan_in_a_notebook_is_short_and_escaped():
    _, plan = busy()
    shown = plan._repr_html_()
    assert "2 of 3 jobs placed" in shown
    assert HOSTILE not in shown
    assert "&lt;/script&gt;&lt;b&gt;" in shown
    long = Plan(placements=[{"job": f"job-{n}", "machine": "m"} for n in range(5000)])
    assert long._repr_html_().count("job-") == 20
