"""The isolation forest: outliers are the rows that few random splits isolate.

`fitting` plans the `trees`, and `growing` grows each on one of the `samples`. `scoring` adds up the
lengths of a row's paths, and `export` gives the trees as scikit-learn's objects.
"""
