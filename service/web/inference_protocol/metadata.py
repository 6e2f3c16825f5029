"""A version as the protocol describes a model."""

from sqlalchemy import select

from whytree.service.kit.context import Context
from whytree.service.registry.cache import resolve
from whytree.service.registry.tables import model_versions
from whytree.service.web.inference_protocol.inputs import APPLICANT_ID
from whytree.service.web.inference_protocol.outputs import outputs_of
from whytree.service.web.inference_protocol.schemas import ModelMetadata, TensorMetadata


def model_metadata(ctx: Context, reference: str) -> ModelMetadata:
    """The inputs and outputs of the version that `reference` names, and the numbers of its model's versions."""
    version = resolve(ctx, reference)
    with ctx.db.read() as connection:
        query = select(model_versions.c.version).where(model_versions.c.model == version.name)
        numbers = sorted(connection.scalars(query))
    features = [column.name for column in version.decider.sent_columns]
    protected = [name for name in version.content.protected if name not in version.decider.policy.derived]
    types = {name: reading.type for name, reading in version.content.readings.items()}
    inputs = []
    for name in dict.fromkeys([*features, *protected, APPLICANT_ID]):
        is_only_an_id = name == APPLICANT_ID and name not in features
        is_number = types.get(name) == "numeric" and not is_only_an_id
        inputs.append(
            TensorMetadata(
                name=name,
                datatype="FP64" if is_number else "BYTES",
                shape=[-1],
                parameters=None if name in features else {"optional": True},
            )
        )
    return ModelMetadata(
        name=version.name,
        versions=[str(number) for number in numbers],
        platform="whytree_json",  # the specification asks for project_format
        inputs=inputs,
        outputs=[TensorMetadata(**output.described(name, -1)) for name, output in outputs_of(version.decider).items()],
    )
