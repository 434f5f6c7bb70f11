"""Derive several algorithms' models from one fit, through the libraries' public interfaces.

The predictions equal those of separate fits. `common.config.shared_work` says who may share.
"""
