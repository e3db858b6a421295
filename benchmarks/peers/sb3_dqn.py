"""Stable-Baselines3's DQN with the thesis's network and schedule. Prints its updates per second."""

import sys
import time

import ale_py
import gymnasium
import torch
from stable_baselines3 import DQN
from stable_baselines3.common.env_util import make_atari_env
from stable_baselines3.common.sb2_compat.rmsprop_tf_like import RMSpropTFLike
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import VecFrameStack
from torch import nn

WARM_UP_STEPS = 1000


class ThesisFeatures(BaseFeaturesExtractor):
    def __init__(self, space: gymnasium.Space) -> None:
        super().__init__(space, features_dim=256)
        self.layers = nn.Sequential(
            nn.Conv2d(4, 16, 8, 4), nn.ReLU(), nn.Conv2d(16, 32, 4, 2), nn.ReLU(),
            nn.Flatten(), nn.Linear(2592, 256), nn.ReLU(),
        )  # fmt: skip

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        return self.layers(observations)


def main(updates: int) -> None:
    gymnasium.register_envs(ale_py)
    model = DQN(
        "CnnPolicy",
        VecFrameStack(make_atari_env("SpaceInvadersNoFrameskip-v4", seed=0), 4),
        learning_rate=0.00025,
        buffer_size=100_000,
        learning_starts=WARM_UP_STEPS // 2,
        batch_size=32,
        train_freq=4,
        target_update_interval=40_000,  # in steps
        exploration_initial_eps=0.1,
        exploration_final_eps=0.1,
        policy_kwargs={
            "features_extractor_class": ThesisFeatures,
            "net_arch": [],
            "optimizer_class": RMSpropTFLike,
            "optimizer_kwargs": {"alpha": 0.95, "eps": 0.01},
        },
        seed=0,
        device="cpu",
    )
    assert sum(weights.numel() for weights in model.q_net.parameters()) == 677_686
    model.learn(WARM_UP_STEPS)
    start = time.perf_counter()
    model.learn(4 * updates, reset_num_timesteps=False)
    print(updates / (time.perf_counter() - start))


if __name__ == "__main__":
    main(int(sys.argv[1]))
