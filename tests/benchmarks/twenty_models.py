"""Twenty varied models and some real tables, for the benchmark and the study of racing.

Each model is a plain scikit-learn estimator on a table of numbers, so that a peer can fit it too.
"""

import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import dummy, ensemble, linear_model, naive_bayes, neighbors, neural_network, tree
from sklearn.compose import TransformedTargetRegressor
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

# The file, its target, and the columns that are no features.
TABLES = {
    "Telco": ("Telco-Customer-Churn.csv", "Churn", ["customerID"]),
    "Credit": ("credit-default.csv", "default payment next month", ["ID"]),
    "Seoul": ("SeoulBikeData.csv", "Rented Bike Count", []),
    "Bank": ("bank-additional.csv", "y", ["duration"]),
    "Ames": ("AmesHousing.txt", "SalePrice", ["Order", "PID"]),
}
MOST_ROWS = 8000


def numeric_table(shared_data, name):
    """The features as numbers without gaps, and the target as `y`."""
    import fineness_lab as fl

    file, target, unused = TABLES[name]
    table = fl.read_table(shared_data / "tables" / file)[:MOST_ROWS]
    y, x = table[target], table.drop(columns=[target, *unused])
    text = x.select_dtypes(exclude="number")
    x = x.assign(**{column: pd.factorize(x[column], sort=True)[0] for column in text})
    x = x.fillna(x.median()).astype(float).set_axis(map("x{}".format, range(x.shape[1])), axis=1)
    return x.assign(y=y.astype(float) if y.nunique() > 2 else pd.factorize(y, sort=True)[0])


def twenty_models(classify):
    def either(classifier, regressor, **params):
        model = (classifier if classify else regressor)(**params)
        return model.set_params(random_state=0) if "random_state" in model.get_params() else model

    def scaled(model):
        return make_pipeline(StandardScaler(), model)

    def booster(**params):
        return either(LGBMClassifier, LGBMRegressor, verbose=-1, n_jobs=1, **params)

    def forest(**params):
        kinds = ensemble.RandomForestClassifier, ensemble.RandomForestRegressor
        return either(*kinds, n_estimators=40, max_features="sqrt", **params)

    def one_tree(**params):
        return either(tree.DecisionTreeClassifier, tree.DecisionTreeRegressor, **params)

    def nearest(k):
        kinds = neighbors.KNeighborsClassifier, neighbors.KNeighborsRegressor
        return scaled(either(*kinds, n_neighbors=k))

    def linear(penalty):
        logistic = linear_model.LogisticRegression(C=1 / penalty)
        return scaled(logistic if classify else linear_model.Ridge(penalty))

    networks = neural_network.MLPClassifier, neural_network.MLPRegressor
    network = scaled(either(*networks, hidden_layer_sizes=(32,), max_iter=30))
    extra = ensemble.ExtraTreesClassifier, ensemble.ExtraTreesRegressor
    hist = ensemble.HistGradientBoostingClassifier, ensemble.HistGradientBoostingRegressor
    ada = ensemble.AdaBoostClassifier, ensemble.AdaBoostRegressor
    return {
        "constant": either(dummy.DummyClassifier, dummy.DummyRegressor),
        "linear": linear(1),
        "linear, shrunk": linear(1000),
        "lda or lasso": scaled(
            LinearDiscriminantAnalysis() if classify else linear_model.Lasso(1000)
        ),
        "bayes": naive_bayes.GaussianNB() if classify else scaled(linear_model.BayesianRidge()),
        "5 neighbours": nearest(5),
        "50 neighbours": nearest(50),
        "tree, depth 4": one_tree(max_depth=4),
        "tree, full": one_tree(),
        "forest": forest(),
        "forest, depth 4": forest(max_depth=4),
        "extra trees": either(*extra, n_estimators=40, max_features="sqrt"),
        "adaboost": either(*ada, n_estimators=30),
        "network": network
        if classify
        else TransformedTargetRegressor(network, transformer=StandardScaler()),
        "histgb": either(*hist),
        "lightgbm": booster(),
        "lightgbm, 4 leaves": booster(num_leaves=4),
        "lightgbm, 127 leaves": booster(num_leaves=127, min_child_samples=5),
        "lightgbm, slow": booster(learning_rate=0.01),
        "lightgbm, fast": booster(learning_rate=0.5),
    }
