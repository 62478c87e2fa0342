"""Boosted trees on binned features (Ke et al., LightGBM, 2017).

`binning` turns values into bytes, and `bundling` lets features of few values share a byte.
A `team` of threads builds a tree in stages that `grower` chooses: `partition` divides a node's
rows, and `survey` sums the children's gradients by bin (`histogram`, in `integers`) and finds
their best cuts (`splitting`, `categories`). `features` says which features a node may use, and
`prediction` applies the trees. `remote` grows a tree from sums that other machines make.
"""
