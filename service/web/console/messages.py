"""The API's messages, in the words of the console's pages."""

import re
from collections.abc import Callable, Mapping

from whytree.service.reports.rules import OPERATORS
from whytree.service.web.console.labels import LABELS

_HOLDS = {"categorical": "categories", "numeric": "numbers", "date": "dates"}
# Sentences that name an option which no form has, or that give advice in JSON.
_REWORDED: dict[str, str | Callable[[re.Match[str]], str]] = {
    r"^Give one of cutoff, costs.*": "Fill in a cutoff or an approval rate, not both.",
    r"^Give test_fraction or test_from.*": "Hold out a share, or test from a date, not both.",
    r"^max_leaves bounds the automatic search.*": "This bounds the automatic search, which any setting under "
    "“Grow it exactly so” turns off. Clear one or the other.",
    r"^bands names (.*), which is not protected.*": r"Only a protected column has bands. Tick \1 there, or clear this.",
    r"^(?:monotonic|feature_info) names (.*), which is not (?:among the|a) feature.*": r"The model does not learn "
    r"from \1. Clear this.",
    r"^criterion must be one of .* for (\w+), not .*": r"This criterion is not for \1. Choose another.",
    r"^(.*) is named in both target and \w+\..*": r"\1 is the target, so it can be nothing else.",
    r'To correct that review, send "replaces".*': "To put yours in its place, tick the box and decide again.",
    r"no column `reference` or `decision_id`": "no column named 'reference' or 'decision_id'",
    r"Name it in `\w+_column`": "Choose it here",
    r"^[\w.]+ is for a tree, and this is a scorecard.*": "This is for one tree. Clear it, or train one.",
    r"^[\w.]+ is for a scorecard, and this is a tree.*": "This is for a scorecard. Clear it, or train one.",
    r"ignored, give `labels`": "ignored, train with “Define the sample”",
    r"^labels needs at least two classes.*": "Choose good for at least one value, and bad for at least one.",
    r"^labels makes classes.*": "Good and bad are classes. Clear this, or leave the target's values blank.",
    r"^where\[\d+\] leaves": "This leaves",
    r"^monotonic ": "A trend ",
    r"^(?:cutoff|approval_rate|favorable|refer_from) (?=needs|is for)": "This ",
    r"criterion r2\. Use .*": "R². Choose another criterion.",
    r"Use costs instead|Remove it from (?:bands|monotonic)": "Clear this",
    r"Give favorable too": "Choose a favorable label too",
    r"(?:give|use) task (\w+)": r"set the task to \1",
    r"Use task (\w+)": r"Set the task to \1",
    r"(a rollback needs a reason\.) Send one\.": r"\1",
    r", and \w+ (waits for approval)": r", and it \1",
    r"Name one in features": "Leave fewer out",
    r" Name it in features to use it\.": "",
    r'Name the columns, such as "protected".*': "Tick at least one.",
    r", or name a data set where you can": "",
    r"with a test_fraction or a test_dataset": "with a share held out for testing",
    r'"bands": \{".*": \["(.*)"\]\}|"bands": \{".*": \[(.*)\]\}': r"\1\2",
    r"^rules\[\d+\]\S*, in the rule .*?['\"]: ": "",
    r"^refer_from is .*, which is not under the cutoff.*": "This is not under the cutoff, so nobody would be referred. "
    "Lower it, or clear it for no band.",
    r"^(.* holds \w+)\. Use (.*), is_missing or is_present\.": lambda match: (
        f"{match[1]}. Choose {', '.join(f'“{OPERATORS[each]}”' for each in match[2].split(', '))}, or a test of "
        "whether it is missing."
    ),
    r"^\S+ takes no operand\.": "This test takes no value. Clear this.",
    r"^\S+ takes (one value|a list of .* values)\.": r"This test takes \1.",
    r"^This is \w+, but the data set has this column, of the type (\w+)\..*": lambda match: (
        f"The data has a column of this name, which holds {_HOLDS[match[1]]}. Choose that, or another name."
    ),
    r"declare it under inputs, or": "add it under “Inputs” on the Policy tab, or",
    r"Declare it under inputs, if the data lacks it": "If the data lacks it, add it under “Inputs” on the Policy tab",
    r"goes in backquotes, as in `loan amount`": "goes between backquotes",
    r"^Approvals start at (0\.\d+|[01]), (.*), at (0\.\d+|[01]), so": lambda match: (
        f"Approvals start at a chance of {100 * float(match[1]):g}%, {match[2]}, at {100 * float(match[3]):g}%, so"
    ),
    r"^(?:rules|grades) is for a model of two classes.*": "Rules and grades need two classes and a favorable label.",
    r"list the others under not_in": "list the others under “is none of”",
    r"only is_missing tests": "only “is missing” tests",
    r"Give text of (1 to [\d,]+ characters), with no NUL": r"Type \1",
    r"^protected names columns of a data set\. Give dataset too": "These are columns of a data set. Choose one too",
    r"^\w+ is for PMML or an estimator's file\. (.*)": r"This is for PMML or an estimator's file. \1 Clear this.",
    r"Give the column of outcomes as target": "Type the column of outcomes here",
    r"Give another as target": "Type another",
    r"Use the decision_id of a recorded answer": "Check that you copied the whole ID",
    r"[Ww]iden `from` and `to`": lambda match: f"{match[0][:5]} the period",
    r'Send a "dataset", or "decisions".*': "Choose a data set, or the recorded decisions.",
    r"Send one of (.*) in reference\..*": r"Type one of \1.",
    r"Leave it out to go by the time": "Choose no column, to go by the time",
    r"Send (?=CSV|PMML)": "Choose ",
    r"send (?=CSV|PMML)": "choose ",
    r"Send another dataset": "Choose other rows",
    r"Import its file again with one, or send dataset": "Import its file again with one",
    r"Train it with a test_fraction": "Train it with a share held out for testing",
    r"Choose refer_from from": "Choose “Refer from” from",
    r"Another cutoff, costs or approval_rate can": "Another cutoff can",
}

# These were written for a tree. A version and a recorded decision keep the words of their day.
_FOR_A_CARD = {
    r"No training row at node \d+ had this value of (.*), so the largest branch was followed": r"The card has no row "
    r"for this value of \1, so the commonest was used",
    r"No training row at node \d+ lacked (.*), so the largest branch was followed": r"The card has no row for a "
    r"missing \1, so the commonest was used",
    r"No training row at node \d+ had a code for": "The card has no row for this code of",
    r"the next safest leaf": "the next score down",
    r"(splits? in \d+) tree": r"\1 table",
    r"(\d|number of) leaves": r"\1 rows",
    r"Leaves, mean": "Rows of the card, mean",
    r"larger trees": "larger cards",
    r"read the tree": "read the card",
    r"A scorecard with more leaves": "A scorecard with more rows",
}
# What only the API has: an option that no form offers, a route, or JSON.
_OF_THE_API = re.compile(r"""\b(?:GET|POST|PUT|DELETE) /|"\w+": |\bsend null\b""")
_OPTION = re.compile(r"`([a-z_.]+)`|(?<![\w.])([a-z]+[_.][a-z_.]*[a-z])(?!\w)")
_QUOTED = re.compile(r"""((?<!\w)'[^']*'(?!\w)|“[^”]*”)""")


def reworded(message: str) -> str:
    """A message without the options and the JSON that only the API has."""
    for pattern, words in _REWORDED.items():
        message = re.sub(pattern, words, message)
    return message


def for_a_card(message: str) -> str:
    """A message about a scorecard, which has tables and rows where a tree has nodes and leaves."""
    for pattern, words in _FOR_A_CARD.items():
        message = re.sub(pattern, words, message)
    return message


def in_page_words(message: str, field: str, labels: Mapping[str, str]) -> str:
    """The message to show beside `field`, on a page whose fields have these `labels`.

    An option is called by its field's label. Advice that names an option which the page lacks is left out.
    """
    own = f"{re.escape(field)}|{re.escape(field.rpartition('.')[2])}"
    original = message
    message = reworded(message)
    if field and field in labels:
        message = re.sub(rf"^(?:{own})(\[\d+\])?(: | (?=must |may ))", "", message)
        message = re.sub(rf"^(?:{own}) (?=is |names |does )", "This ", message)
    first, *advice = re.split(r"(?<=[.?]) (?=[A-Z])", message)
    sentences = [first, *(each for each in advice if not _is_beyond(each, labels))]
    parts = _QUOTED.split(" ".join(sentences))  # the odd ones are quoted, and so are the user's own words
    parts[::2] = [_OPTION.sub(lambda match: _labelled(match, labels), part) for part in parts[::2]]
    worded = "".join(parts)
    return worded if original.startswith(worded[:20]) else worded[:1].upper() + worded[1:]


def _is_beyond(sentence: str, labels: Mapping[str, str]) -> bool:
    """Whether the sentence advises something that the page cannot do."""
    unquoted = _QUOTED.sub("", sentence)
    named = (match[1] or match[2] for match in _OPTION.finditer(unquoted) if match[1] or match[2] in LABELS)
    return bool(_OF_THE_API.search(unquoted)) or any(option not in labels for option in named)


def _labelled(match: re.Match[str], labels: Mapping[str, str]) -> str:
    """The option that `match` found, called by its label if it has one."""
    option = match[1] or match[2]
    label = labels.get(option) or LABELS.get(option)
    return f"“{label}”" if label else match[0]
