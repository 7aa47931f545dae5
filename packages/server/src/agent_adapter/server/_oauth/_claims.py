"""Reading a token's claims, as the common issuers write them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

Claims = Mapping[str, Any]


def claim_at(claims: object, path: str) -> Any:
    """The claim with this name, or at this dotted path. Names can have dots too, as URLs do."""
    if not isinstance(claims, Mapping):
        return None
    if path in claims:
        return claims[path]
    inner = (claim_at(claims[n], path[len(n) + 1 :]) for n in claims if path.startswith(f"{n}."))
    return next((found for found in inner if found is not None), None)


def groups_in(claims: Claims, paths: Iterable[str]) -> list[str]:
    names = (name for path in paths for name in _listed(claim_at(claims, path)))
    return sorted({str(name) for name in names if type(name) in (str, int) and name != ""})


def has_groups_elsewhere(claims: Claims, paths: Iterable[str]) -> bool:
    """Entra leaves out the groups of a user who has very many, and says where to ask."""
    elsewhere = {"groups": True} if claims.get("hasgroups") else claims.get("_claim_names")
    return any(claim_at(elsewhere, path) and path not in claims for path in paths)


def scopes_in(claims: Claims) -> set[str]:
    texts = [*_listed(claims.get("scope")), *_listed(claims.get("scp"))]
    return {scope for text in texts if isinstance(text, str) for scope in text.split()}


def is_bearer_access_token(claims: Claims) -> bool:
    """False for an ID token, and for one that is valid only with a proof of its holder's key."""
    is_id_token = "at_hash" in claims or claims.get("token_use") == "id"
    return not (is_id_token or "cnf" in claims or claims.get("typ") in ("ID", "Logout"))


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
