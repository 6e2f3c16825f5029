"""Why a row got its prediction: paths, regions, reasons and counterfactuals."""
