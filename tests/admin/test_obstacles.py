from servedby.admin.obstacles import obstacle_of
from servedby.config import Config
from servedby.core.exchange import Target
from servedby.messages import say
from servedby.probes.schedule.keyring import KeyTrouble


def test_a_login_that_has_a_sender_is_not_told_to_add_one():
    config = Config.model_validate({"targets": [{"model": "claude-opus-5", "sender": "claude"}]})

    def told(model):
        target = Target("api.anthropic.com", model, "login")
        return say(obstacle_of(KeyTrouble.NOT_BORROWABLE, config, target).what)

    assert 'show under the host "claude"' in told("claude-opus-5")
    assert "Add it under `targets`" in told("claude-haiku-4-5")
