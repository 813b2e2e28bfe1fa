from functools import wraps

from pydantic import BaseModel, SecretStr

from holdgate.consumers.binding import Binding
from holdgate.consumers.execution import Call


class Login(BaseModel):
    password: SecretStr


def granted(arguments):
    return Call("id", "acme", "alice", "tool", arguments, (), "key")


def test_a_secret_is_run_with_its_value_and_not_with_asterisks():
    def change(new: SecretStr, old: Login):
        return new.get_secret_value(), old.password.get_secret_value()

    binding = Binding(change)
    arguments, _ = binding.split((SecretStr("new"), Login(password="old")), {})
    assert binding.run(granted(arguments)) == ("new", "old")


def test_an_async_function_under_a_plain_decorator_is_awaited():
    async def send(): ...

    assert Binding(wraps(send)(lambda: send())).is_async


def test_a_method_cannot_be_resumed_without_its_object():
    def send(self, to, connection=None): ...

    binding = Binding(send, unjudged=["connection"])
    assert (binding.can_run_with([]), binding.can_run_with(["self"])) == (False, True)
