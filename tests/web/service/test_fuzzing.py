import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from support.serving import served

pytestmark = pytest.mark.slow


def test_schemathesis_finds_no_5xx_and_nothing_reaches_the_log(model, tmp_path):
    import schemathesis
    from schemathesis.checks import not_a_server_error
    from schemathesis.specs.openapi.checks import (
        response_schema_conformance,
        status_code_conformance,
    )

    checks = [not_a_server_error, status_code_conformance, response_schema_conformance]
    model.save(tmp_path / "model.riskglass")
    with served(tmp_path / "model.riskglass") as server:
        schema = schemathesis.openapi.from_dict(server.client.get("/openapi.json").json())
        headers, statuses = {"Authorization": f"Bearer {server.token}"}, set()
        operations = [each.ok() for each in schema.get_all_operations()]
        posts = [operation for operation in operations if operation.method.upper() == "POST"]
        for operation in posts:
            modes = schemathesis.GenerationMode

            @settings(
                max_examples=30, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
            )
            @given(st.one_of([operation.as_strategy(generation_mode=mode) for mode in modes]))
            def ask(case):
                answer = case.call(base_url=server.address, headers=headers)
                case.validate_response(answer, checks=checks)
                statuses.add((case.path, answer.status_code))

            ask()
        assert len(posts) == 5
        assert statuses >= {(each.path, status) for each in posts for status in (200, 422)}
        assert server.stop() == ""
