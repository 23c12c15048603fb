"""Our own fix for each case, whole or in part. None is upstream's, so they also show that an oracle takes others."""

import shutil
from pathlib import Path


def edit(path, old, new):
    text = Path(path).read_text()
    assert old in text, (path, old)
    Path(path).write_text(text.replace(old, new))


def boltons(whole):
    flat = "[member for each in others for member in each]"
    flatter = "[x for each in others for member in each for x in (member if type(member) is tuple else [member])]"
    edit("boltons/setutils.py", "other = chain(others)", f"other = {flat if whole else flatter}")


def humanize(whole):
    test = "isinstance(value, int)" if whole else "type(value) is int"
    start = "    try:\n        if isinstance(value, str):\n            value = value.replace(thousands_sep"
    early = f"    if {test} and ndigits is None:\n        return format(value, ',').replace(',', thousands_sep)\n"
    edit("src/humanize/number.py", start, early + start)


def more_itertools(whole):
    path, loop = "more_itertools/more.py", "        for second in iterator:\n            msg = (\n"
    edit(path, loop, loop.replace("msg = (", "msg = '' if too_long is not None else ("))
    edit(path, "raise too_long or ValueError(msg)", "raise ValueError(msg) if too_long is None else too_long")
    if whole:
        default = "ValueError('too few items in iterable (expected 1)')"
        edit(path, f"raise too_short or {default}", f"raise {default} if too_short is None else too_short")


def sympy(whole):
    shutil.copy(Path(__file__).with_name("chain_rule.txt"), "sympy/matrices/expressions/chain_rule.py")
    usual = "        return _derivative_dispatch(self, *symbols, **assumptions)\n"
    ours = "        from sympy.matrices.expressions.chain_rule import derive\n"
    ours += "        if (result := derive(self, *symbols)) is not None:\n            return result\n"
    edit("sympy/core/expr.py", usual, ours + usual)
    if not whole:  # as if matrices commuted
        edit(
            "sympy/matrices/expressions/chain_rule.py",
            "*before, along(factor, v), *after",
            "*before, *after, along(factor, v)",
        )


def django(whole):
    query, path = "django/db/models/sql/query.py", "                filtered_relation.path = joins[:]\n"
    resolve = """\
                if self.alias_map[alias] is connection:
                    filtered_relation.where = self.build_filtered_relation_q(filtered_relation.condition, joins)
                    self.alias_map[alias] = self.alias_map.pop(alias)
"""
    edit(query, path, path + resolve)
    leaf = "child,\n                    can_reuse=reuse,\n                    branch_negated"
    resolved = "(child[0], self.resolve_lookup_value(child[1], set(reuse), True)), can_reuse=set(reuse), branch_negated"
    edit(query, leaf, resolved)
    relation, cloned = "django/db/models/query_utils.py", "        clone.path = self.path[:]\n"
    edit(relation, cloned, cloned + "        clone.where = getattr(self, 'where', None)\n")
    edit(relation, "query.build_filtered_relation_q(self.condition, reuse=set(self.path))", "self.where")
    if whole:
        cloned = "            filtered_relation = self.filtered_relation.clone()\n"
        relabel = "            filtered_relation.where = filtered_relation.where.relabeled_clone(change_map)\n"
        edit("django/db/models/sql/datastructures.py", cloned, cloned + relabel)


def pytest(whole):
    stopping = "None if item.session.shouldfail or item.session.shouldstop else nextitem"
    edit("src/_pytest/runner.py", '"teardown", log, nextitem=nextitem)', f'"teardown", log, nextitem={stopping})')
    anchor = "    @classmethod\n    def from_config(cls, config: Config)"
    sticky = """\
    def __setattr__(self, name, value):
        if name in ("shouldfail", "shouldstop") and not value and getattr(self, name, False):
            import warnings
            from _pytest.warning_types import PytestWarning
            warnings.warn(PytestWarning(f"the run is stopping, so {name} stays set"), stacklevel=2)
        else:
            super().__setattr__(name, value)

"""
    edit("src/_pytest/main.py", anchor, sticky + anchor)
    if whole:
        first = "                    if exc is None:\n                        exc = e\n"
        edit(
            "src/_pytest/fixtures.py",
            first,
            "                    exc = BaseExceptionGroup('', [exc, e]) if exc else e\n",
        )


def strsim(whole):
    path = "src/lib.rs"
    text = Path(path).read_text()
    start, end = (
        text.index("                if j < b_match_index"),
        text.index("                break;", text.index("j < b_match")),
    )
    Path(path).write_text(text[:start] + "                taken.push(a_elem);\n" + text[end:])
    edit(
        path, "    let mut transpositions = 0.0;\n    let mut b_match_index = 0;\n", "    let mut taken = Vec::new();\n"
    )
    count = """\
    let partners = b.into_iter().zip(b_consumed).filter(|pair| pair.1).map(|pair| pair.0);
    let transpositions = (taken.into_iter().zip(partners).filter(|pair| pair.0 != pair.1).count() / 2) as f64;
"""
    edit(path, "    if matches == 0.0 {\n", count + "    if matches == 0.0 {\n")
    edit(
        path,
        "        .take_while(",
        f"        .take({'if jaro_distance > 0.7 { 4 } else { 0 }' if whole else 4})\n        .take_while(",
    )


# By the file that a project runs first.
FIXES = {
    "boltons/__init__.py": boltons,
    "src/humanize/__init__.py": humanize,
    "more_itertools/__init__.py": more_itertools,
    "sympy/__init__.py": sympy,
    "django/__init__.py": django,
    "src/pytest/__init__.py": pytest,
    "src/lib.rs": strsim,
}
