"""The secret that the stages share: a MAC on what they send, a seal on what they lend out."""

import hmac
import os
from binascii import a2b_base64, b2a_base64
from collections.abc import Mapping, Sequence

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCMSIV

from holdgate.schemas.errors import RefusedError
from holdgate.schemas.evidence import Sealed

MAC_HEADER = "holdgate-mac-1"
_NONCE_BYTES = 12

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
        # SIV, because one key meets more random nonces than plain GCM is safe for.
        self._ciphers = {
            k: AESGCMSIV(hmac.digest(key, b"seal", "sha256")) for k, key in keys.items()
        }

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
        nonce = os.urandom(_NONCE_BYTES)
        encrypted = self._ciphers[self._current].encrypt(nonce, contents.to_bytes(), None)
        return f"{self._current} {b2a_base64(nonce + encrypted, newline=False).decode()}"

    def unseal(self, sealed: str) -> Sealed:
        key_id, _, encoded = sealed.partition(" ")
        try:
            raw = a2b_base64(encoded)
            contents = self._ciphers[key_id].decrypt(raw[:_NONCE_BYTES], raw[_NONCE_BYTES:], None)
            return Sealed.model_validate_json(contents)
        except (KeyError, ValueError, InvalidTag) as error:
            raise RefusedError("bad_seal", "the sealed action is damaged or forged") from error
