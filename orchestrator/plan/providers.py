"""The manifest's tables for model providers and for what may be spent on them."""

import re
from contextlib import suppress
from ipaddress import ip_address
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, PositiveInt, StringConstraints, model_validator

from orchestrator.plan.fields import VARIABLE, AnyCase, Settings, Text, Variable
from orchestrator.plan.prices import NANO, Amount

MAKERS = {"openai": "https://api.openai.com/v1", "anthropic": "https://api.anthropic.com"}
SHORTEST_SECRET = 8  # a shorter key is a placeholder, and would be found in any text
AUTH_HEADERS = {"openai": "authorization", "anthropic": "x-api-key"}


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"


def require_plain_url(name: str, url: str) -> None:
    with suppress(ValueError):  # whose message can quote a part of it
        parts = urlsplit(url)
        secret = "@" in (url if name == "proxy" else parts.netloc) or parts.query or parts.fragment
        whole = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and re.fullmatch("[!-~]+", url)
        if whole and not secret:
            return
    raise ValueError(
        f"{name} must be an http:// or https:// URL with no password and no query; name a secret's variable in "
        "key_env or proxy_auth_env, and give other parameters as query"
    )


Url = Annotated[str, AfterValidator(lambda url: urlsplit(url.strip()).geturl().rstrip("/"))]
Header = Annotated[str, StringConstraints(pattern=r"^[a-z0-9_-]+$"), AnyCase]
Rate = Annotated[float, Field(ge=0, le=1e9)]
Dollars = Annotated[float, Field(gt=0, le=1e9)]


class ModelTerms(Settings):
    """What the manifest says of one model. Rates are in dollars for a million tokens."""

    priced_as: Text | None = None
    input: Rate | None = None
    output: Rate | None = None
    cache_read: Rate | None = None
    cache_write: Rate | None = None
    cache_write_long: Rate | None = None
    context_tokens: PositiveInt | None = None
    image_tokens: PositiveInt | None = None

    @model_validator(mode="after")
    def _one_price(self) -> Self:
        rates = (self.input, self.output, self.cache_read, self.cache_write, self.cache_write_long)
        if any(rate is not None for rate in rates) and (None in rates[:2] or self.priced_as):
            raise ValueError("give both input and output, or else priced_as and no rates")
        return self


class Provider(Settings):
    api: Annotated[Literal["openai", "anthropic"], AnyCase]
    base_url: Url = MAKERS["openai"]
    key_env: Variable = "OPENAI_API_KEY"
    auth_header: Header = AUTH_HEADERS["openai"]
    headers: dict[Header, Annotated[str, StringConstraints(pattern=r"^[ -~]*$")]] = {}
    query: dict[Text, Text] = {}
    proxy: Url | None = None
    proxy_auth_env: Variable | None = None
    ca_bundle: Text | None = None
    allow_plain_http: bool = False
    input_allowance_tokens: int = Field(4096, ge=0)
    output_limit_field: Literal["max_tokens", "max_completion_tokens"] | None = None
    models: dict[Text, ModelTerms] = {}

    @model_validator(mode="before")
    @classmethod
    def _holds_no_secret(cls, table: Any) -> Any:
        """Here and not on the fields, whose errors quote the value."""
        for name, value in table.items() if isinstance(table, dict) else ():
            if name in ("key", "api_key", "token"):
                raise ValueError("a key never goes in the manifest; export it, and name its variable in key_env")
            if name in ("key_env", "proxy_auth_env") and value and not re.fullmatch(VARIABLE, str(value)):
                raise ValueError(f"{name} is the name of a variable, such as MY_KEY, with no $, and not its value")
            if name in ("base_url", "proxy") and value is not None:
                require_plain_url(name, str(value).strip())
        return table

    @model_validator(mode="before")
    @classmethod
    def _defaults_of_its_api(cls, table: Any) -> Any:
        if not isinstance(table, dict) or (api := str(table.get("api")).strip().lower()) not in MAKERS:
            return table
        if "base_url" in table and "key_env" not in table:  # or a maker's key would go to somebody else
            raise ValueError("with a base_url, give key_env: the variable that holds the key for that host")
        return {"base_url": MAKERS[api], "key_env": f"{api.upper()}_API_KEY", "auth_header": AUTH_HEADERS[api], **table}

    @model_validator(mode="after")
    def _keeps_its_key(self) -> Self:
        hops = filter(None, (self.base_url, self.proxy))
        if self.base_url.startswith("http:") and not all(map(is_loopback, hops)) and not self.allow_plain_http:
            raise ValueError("the key would travel unencrypted; use https://, or set allow_plain_http = true")
        if secret := self.headers.keys() & {self.auth_header, *AUTH_HEADERS.values(), "api-key", "proxy-authorization"}:
            raise ValueError(f"headers are stored in the plan, so {min(secret)} cannot be one; use auth_header")
        return self

    @property
    def host(self) -> str:
        return urlsplit(self.base_url).hostname or ""

    @property
    def identity(self) -> dict[str, Any]:
        """A loopback port is no part of it, and a CA bundle counts by its content."""
        table = self.model_dump(exclude={"ca_bundle"})
        for name in ("base_url", "proxy"):
            if table[name] and is_loopback(table[name]):
                parts = urlsplit(table[name])
                table[name] = [parts.scheme, parts.hostname, parts.path]
        return table


class Budget(Settings):
    max_requests: PositiveInt | None = None
    max_tokens: PositiveInt | None = None
    max_usd: Dollars | None = None
    max_requests_per_trial: PositiveInt | None = None
    max_tokens_per_trial: PositiveInt | None = None
    max_usd_per_trial: Dollars | None = None
    max_output_tokens: PositiveInt = 16_384

    @model_validator(mode="after")
    def _holds_a_trial(self) -> Self:
        if name := self.passed(self.per_trial, ""):
            raise ValueError(f"no trial could start: {name}_per_trial is above {name}")
        return self

    def caps(self, scope: Literal["", "_per_trial"]) -> dict[str, int | None]:
        """By key, in the order and the units of an Amount."""
        scales = {f"max_requests{scope}": 1, f"max_tokens{scope}": 1, f"max_usd{scope}": NANO}
        return {name: (cap := getattr(self, name)) and max(1, round(cap * scale)) for name, scale in scales.items()}

    @property
    def per_trial(self) -> Amount:
        """Zero where there is no cap."""
        return Amount(*(cap or 0 for cap in self.caps("_per_trial").values()))

    def passed(self, amount: Amount, *scopes: Literal["", "_per_trial"]) -> str | None:
        """The key of a cap that the amount is over."""
        pairs = (pair for scope in scopes for pair in zip(self.caps(scope).items(), amount, strict=True))
        return next((name for (name, cap), used in pairs if cap and used > cap), None)
