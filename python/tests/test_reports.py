"""Bugs from public reports, re-created. docs/reference/measurements.md has their score."""

import difftest
import pytest
from conftest import IS_SAMPLE

from reports import held_out, tuning

REPORTS = {report.name: report for report in tuning.REPORTS + held_out.REPORTS}

# What each explanation has to say. The labels are model-labelled. The other reports get none.
SAYS = {
    "attention_drops_sink": "the last 1 of 65 keys are dropped",
    "attention_fusion_drops_permute": "%k is read as if its axes 1 and 2 were swapped",
    "attention_without_layer_scale": "'scale' is ignored",
    "batch_norm_fold_misplaces_beta": "is scaled by 2",
    "batch_norm_ignores_offset": "is read without its offset",
    "chunk_output_state_transposed": "is a view, and is read as if it were dense",
    "delta_rule_drops_state": "%state is ignored",
    "delta_rule_gate_from_padding": "is scaled by a factor of its own",
    "fp8_scales_rounded_up": "is rounded up to a power of two",
    "int4_zero_point_wraps": "%zeros counts as 15 where it is 0",
    "layer_norm_counts_padding": "padding is not masked",
    "log_softmax_underflows": "is the log of a softmax, which underflows in f16",
    "output_padding_is_zeros": "the output padding of aten.convolution is left 0",
    "prefix_cache_without_scales": "%v_scale is not applied",
    "router_always_renormalizes": "aten.topk is applied before aten._softmax",
    "router_weights_keep_bias": "aten.gather reads the result of aten.add.Tensor",
    "skip_layer_norm_default_epsilon": "'eps' of aten.native_layer_norm is left out",
    "sliding_window_one_too_wide": "the window holds 33 keys, not 32",
    "softmax_on_last_axis": "'dim' is taken for 2",
    "softplus_ignores_threshold": "'threshold' is ignored",
    "step_at_zero": "aten.gt.Scalar is computed as ge",
    "sum_reads_padded_stride": "is read with a stride of 1632",
    "swiglu_arguments_swapped": "the gate and the value are swapped",
    "swiglu_without_clamp": "aten.clamp is skipped",
}


@pytest.mark.parametrize("name", list(REPORTS)[:: 2 if IS_SAMPLE else 1])
def test_a_real_bug_gets_its_cause_or_none(name):
    assert difftest.check(*REPORTS[name].build(False))
    result = difftest.check(*REPORTS[name].build(True))
    assert (result.verdict, result.json["trade"]) == ("diverge", None)
    detail = next(row["detail"] for row in result.ops if row["verdict"] == "diverge")
    if name in SAYS:
        assert SAYS[name] in detail["explanation"]["text"]
    else:
        assert detail["explanation"] is None
