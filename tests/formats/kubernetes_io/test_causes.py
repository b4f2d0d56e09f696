"""What is said of a pod that stays out names the cause in Kubernetes' terms."""

from fragpack import explain, solve
from kubernetes_claims import ask, claim, devices, using
from kubernetes_objects import GPU, Imported, api_object, container, gpu_node, node, pod, template


def explained(*objects):
    instance = Imported(*objects).instance
    return explain(instance, solve(instance, method="greedy"), "default/p")


def test_a_tainted_card_is_not_just_a_small_one():
    cards = devices("n", {}, taints=[{"key": "repair", "effect": "NoSchedule"}])
    found = explained(node(), cards, claim("c", ask()), pod(**using("c")))
    assert found.detail.endswith("cards are closed, as by a taint or a fault, on 'n'")


def test_a_port_that_is_taken_is_named():
    spec = {"containers": [container(ports=[{"containerPort": 80, "hostPort": 80}])]}
    found = explained(node(), pod("old", on="n", **spec), pod(**spec))
    assert found.detail.startswith("wants the host port 80/tcp, which is taken")


def test_the_reservation_that_holds_the_cards_is_named():
    def reservation(name, asks):
        status = {"phase": "Available", "nodeName": "n"}
        version = "scheduling.koordinator.sh/v1alpha1"
        return api_object(version, "Reservation", name, {"template": template(asks)}, status)

    held = reservation("cards", {GPU: 4}), reservation("cores", {"cpu": 1})
    assert explained(gpu_node(), *held, pod(asks={GPU: 1})).held_by == ["Reservation/cards"]
