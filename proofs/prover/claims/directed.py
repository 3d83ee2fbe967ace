"""`up` and `down` keep their contracts, through underflow and overflow."""

import inspect

from ..contracts.directed import CONTRACTS
from ..logic.path import show
from ..registry import claim_for_each
from ..rust.floats import Float
from ..rust.interpreter import Interpreter


@claim_for_each(CONTRACTS)
def keeps_its_contract(name: str) -> None:
    contract = CONTRACTS[name]
    operands = {own: Float.unknown(own) for own in list(inspect.signature(contract).parameters)[1:]}
    result = Interpreter().run("numbers::ball", f"{name}({', '.join(operands)})", **operands)
    show("the contract", True, contract(result, *operands.values()))
