"""The one regression behind biomass, LAI and yield, and the allometric equations.

    from skyleaf.regression.fitting import fit_model
    from skyleaf.regression.folds import Folds
    from skyleaf.regression.model import Model

    fitted = fit_model(table[features], table["lai"], Folds.by_group(table["plot"]), ["ridge", "lightgbm"])
    fitted.predictions, fitted.scores, fitted.leaderboard  # all held out
    fitted.model.save(folder)
    Model.load(folder).predict(new_table)  # predicted, lower, upper, outside_range

A target of text, booleans or a pandas category is a class: `predicted` is then a class, and each class has
a column `probability_<class>`. Only fitting imports scikit-learn, LightGBM or XGBoost.
"""
