"""Finds a source's structs and namespaces. Only the compiler knows which structs are plain."""

from __future__ import annotations

import bisect
import re
from collections.abc import Iterator

import attrs

from ascdsl_backends.ascendc.source import Source

_NAME = r"[^\W\d]\w*"
_DECORATION = re.compile(r"(?:__attribute__|alignas)\s*\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)")
_NAMESPACE = re.compile(r"\s*(?:inline\s+)?namespace\b([\w\s:]*)")
_CLASS = re.compile(
    rf"\s*(template\s*<.*>\s*|typedef\s+)?(?:struct|class|union)\b\s*({_NAME})?\s*(?:final\s*)?"
    r"(:(?!:).*)?",
    re.DOTALL,
)
_ALIAS = re.compile(rf"\s*(?:using\s+({_NAME})\s*=([^()]*)|typedef\s([^()]*?)\b({_NAME})\s*)")
_NOT_PLAIN = re.compile(r"\b(?:LocalTensor|GlobalTensor|TPipe|TQue\w*|TBuf\w*|virtual)\b")
_KEYWORD = re.compile(
    "const|volatile|int|char|long|short|signed|unsigned|float|double|bool|void|auto|true|false|"
    "nullptr|this|default|delete|operator|noexcept|override|final|return|break|continue|else|do|"
    r"try|struct|class|union|enum|typename|public|private|protected|static|mutable|__\w+"
)


@attrs.frozen
class Struct:
    name: str
    qualified: str
    text: str
    """Its bases and its body, or what an alias stands for."""
    is_template: bool = False


class Declarations:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._scopes: list[tuple[int, str]] = [(0, "::")]
        self._all: dict[str, list[Struct]] = {}
        for struct in self._scan():
            self._all.setdefault(struct.name, []).append(struct)

    def scope_at(self, position: int) -> str:
        """The namespaces around a position, as in `::a::b::`."""
        return self._scopes[bisect.bisect(self._scopes, position, key=lambda each: each[0]) - 1][1]

    def data_structs(self) -> list[Struct]:
        """Those that may be plain data."""
        return [
            struct
            for named in self._all.values()
            for struct in dict.fromkeys(named)
            if not struct.is_template and not any(map(_NOT_PLAIN.search, self._texts(struct)))
        ]

    def field_names(self, struct: Struct, library: str) -> list[str]:
        """All names that may be fields of it, or of a struct inside it, which may be ours."""
        texts = self._texts(struct)
        for name in sorted(set(re.findall(r"\b\w+Tiling\w*", " ".join(texts))) - self._all.keys()):
            texts += re.findall(rf"^struct {name}\b.*?^}};", library, re.MULTILINE | re.DOTALL)
        declared = rf"(?:[\w>*,}}])\s*\b({_NAME})\s*(?=[;,=\[{{])"
        found = re.findall(declared, re.sub(r"\([^()]*\)", "()", " ".join(texts)))
        return [name for name in dict.fromkeys(found) if not _KEYWORD.fullmatch(name)]

    def _texts(self, struct: Struct) -> list[str]:
        reached = [struct]
        for each in reached:
            for name in dict.fromkeys(re.findall(_NAME, each.text)):
                reached += [other for other in self._all.get(name, ()) if other not in reached]
        return [each.text for each in reached]

    def _scan(self) -> Iterator[Struct]:
        code, scopes, at = self._source.own_code(), ["::"], 0
        while mark := re.compile("[{};]").search(code, at):
            head, at = _DECORATION.sub(" ", code[at : mark.start()]), mark.end()
            if mark[0] == ";":
                if alias := _ALIAS.fullmatch(head):
                    name, meaning = alias[1] or alias[4], alias[2] or alias[3]
                    if self._all.keys() & set(re.findall(_NAME, meaning)):
                        yield Struct(name, scopes[-1] + name, meaning)
            elif mark[0] == "}":
                scopes = scopes[:-1] or scopes
                self._scopes.append((at, scopes[-1]))
            elif (namespace := _NAMESPACE.fullmatch(head)) or head.split() == ["extern"]:
                name = "".join(namespace[1].split()) if namespace else ""
                scopes.append(scopes[-1] + (name and f"{name}::"))
                self._scopes.append((at, scopes[-1]))
            else:
                at = self._source.closing(mark.start())
                if found := _CLASS.fullmatch(head):
                    text = f"{found[3] or ''} {code[mark.start() : at]}"
                    before = found[1] or ""
                    later = re.compile(rf"\s*({_NAME})\s*;").match(code, at)
                    names = [found[2], later[1] if later and "typedef" in before else None]
                    for name in filter(None, dict.fromkeys(names)):
                        yield Struct(name, scopes[-1] + name, text, "template" in before)
