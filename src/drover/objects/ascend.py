"""Huawei's labels and annotations that more than one component reads or writes."""

SUPER_POD_LABEL = "huawei.com/topotree.superpodid"  # The agent puts it on its node.
CHIPS_ANNOTATION = "ascend.kubectl.kubernetes.io/ascend-910-configuration"  # And this on each pod that has chips.
SCHEDULE_POLICY = "huawei.com/schedule_policy"
CARD_STRATEGY = "npu-310-strategy"
