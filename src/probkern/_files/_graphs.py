"""The fields of Markov chains and Bayesian networks."""

from probkern._core.arguments import BOOLEAN
from probkern._files._fields import DICT, LIST, NONE, NUMBER, TEXT, Fields, Kind, checked, floats, list_of
from probkern.bayesnet import BayesianNetwork
from probkern.bayesnet._graph import topological_order
from probkern.markov import MarkovChain
from probkern.markov._parameters import non_negative


def _chain_fields(chain: MarkovChain) -> Fields:
    return {
        "transitions": chain.transitions,
        "initial": chain.initial,
        "states": list(chain.states),
        "counts": chain.counts,
    }


def _chain_from(fields: Fields) -> MarkovChain:
    *arguments, counts = checked(fields, transitions=floats(2), initial=floats(1), states=LIST, counts=floats(2) | NONE)
    chain = MarkovChain(*arguments)
    chain._counts = None if counts is None else non_negative(counts, chain._labels, "counts", 2)
    return chain


def _network_fields(network: BayesianNetwork) -> Fields:
    variables = [
        {
            "name": node.name,
            "states": list(node.states),
            "parents": list(node.parents),
            "cpt": node.cpt,  # even a placeholder, so that the size of a file bounds that of its network
            "has_cpt": node.name not in network._unset,
        }
        for node in network._nodes.values()
    ]
    return {"variables": variables, "max_memory": network.max_memory}


def _network_from(fields: Fields) -> BayesianNetwork:
    listed, max_memory = checked(fields, variables=list_of(DICT), max_memory=NUMBER)
    for each in listed:
        checked(each, name=TEXT, states=LIST, parents=list_of(TEXT), cpt=floats(), has_cpt=BOOLEAN)
    variables = {each["name"]: each for each in listed}
    if len(variables) < len(listed):
        raise ValueError("two variables have one name.")
    network = BayesianNetwork(max_memory=max_memory)
    for name in topological_order({name: each["parents"] for name, each in variables.items()}):
        network.add(name, variables[name]["states"], variables[name]["parents"], variables[name]["cpt"])
    # A network that was read or rewired may list a child before its parents.
    unset = frozenset(name for name, each in variables.items() if not each["has_cpt"])
    network._nodes, network._unset = {name: network._nodes[name] for name in variables}, unset
    return network


KINDS = [
    Kind("MarkovChain", MarkovChain, _chain_fields, _chain_from),
    Kind("BayesianNetwork", BayesianNetwork, _network_fields, _network_from),
]
