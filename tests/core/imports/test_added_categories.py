"""A category that a rule names is added to an imported tree's column, and must go on being decided as the file says."""

from dataclasses import replace

import numpy as np
import pytest

from whytree.core.imports.pmml.reader import read_pmml
from whytree.core.policy.document import from_document, to_document
from whytree.core.schema.columns import UNSEEN

FILE = """<PMML version="4.4"><DataDictionary>
<DataField name="home" optype="categorical" dataType="string"><Value value="own"/><Value value="rent"/></DataField>
<DataField name="y" optype="continuous" dataType="double"/></DataDictionary>
<TreeModel functionName="regression"><MiningSchema>
<MiningField name="home" invalidValueTreatment="{treatment}"/><MiningField name="y" usageType="target"/></MiningSchema>
<Node><True/>
<Node score="1"><SimplePredicate field="home" operator="equal" value="own"/></Node>
<Node score="2"><SimplePredicate field="home" operator="equal" value="rent"/></Node>
<Node score="3"><True/></Node>
</Node></TreeModel></PMML>"""


@pytest.mark.parametrize(("treatment", "is_reviewed"), [("asIs", False), ("returnInvalid", True)])
def test_an_added_category_is_decided_as_one_that_the_file_does_not_list(treatment, is_reviewed):
    decider = read_pmml(FILE.format(treatment=treatment).encode()).decider
    (home,) = decider.columns
    model = decider.model.with_columns((replace(home, categories=(*home.categories, "boat", "van")),))
    wider = from_document(to_document(replace(decider, model=model)))
    leaves, reviewed = wider.route(np.array([[0], [1], [2], [3], [UNSEEN]]))
    assert leaves.tolist() == decider.route(np.array([[0], [1], [UNSEEN], [UNSEEN], [UNSEEN]]))[0].tolist()
    assert reviewed.tolist() == [False, False, *[is_reviewed] * 3]
