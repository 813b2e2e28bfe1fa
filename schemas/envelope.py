"""The secret that the stages share: a MAC on what they send, a seal on what they lend out."""

import hmac
from collections.abc import Mapping, Sequence

from nacl.exceptions import CryptoError
from nacl.secret import Aead

from holdgate.schemas.errors import RefusedError
from holdgate.schemas.evidence import Sealed
from holdgate.schemas.jws import b64decode, b64encode

MAC_HEADER = "holdgate-mac-1"

Headers = Sequence[tuple[str, bytes]]


def header(headers: Headers, name: str) -> bytes | None:
    for key, value in headers:
        if key == name:
            return value
    return None


def mac_key_id(headers: Headers) -> str:
    return (header(headers, MAC_HEADER) or b"").partition(b" ")[0].decode(errors="replace")


class StageSecret:
    """Writes with one key and reads with any, which is what lets keys rotate."""

    def __init__(self, keys: Mapping[str, bytes], current: str) -> None:
        self.key_ids = tuple(keys)
        self._current = current
        self._mac_keys = {kid: hmac.digest(key, b"mac", "sha256") for kid, key in keys.items()}
        self._boxes = {kid: Aead(hmac.digest(key, b"seal", "sha256")) for kid, key in keys.items()}

    def stamp(self, topic: str, partition: int, value: bytes) -> list[tuple[str, bytes]]:
        """Headers for a record. Its origin time is in `value`, and so under the MAC too."""
        return [(MAC_HEADER, self._tag(self._current, topic, partition, value))]

    def is_genuine(self, topic: str, partition: int, value: bytes | None, headers: Headers) -> bool:
        key_id = mac_key_id(headers)
        if value is None or key_id not in self._mac_keys:
            return False
        expected = self._tag(key_id, topic, partition, value)
        return hmac.compare_digest(header(headers, MAC_HEADER) or b"", expected)

    def _tag(self, key_id: str, topic: str, partition: int, value: bytes) -> bytes:
        mac = hmac.digest(
            self._mac_keys[key_id], f"{topic} {partition} ".encode() + value, "sha256"
        )
        return f"{key_id} {mac.hex()}".encode()

    def seal(self, contents: Sealed) -> str:
        box = self._boxes[self._current]
        return f"{self._current} {b64encode(box.encrypt(contents.to_bytes()))}"

    def unseal(self, sealed: str) -> Sealed:
        key_id, _, encrypted = sealed.partition(" ")
        try:
            return Sealed.model_validate_json(self._boxes[key_id].decrypt(b64decode(encrypted)))
        except (KeyError, ValueError, TypeError, CryptoError) as error:
            raise RefusedError("bad_seal", "the sealed action is damaged or forged") from error
