"""Figs. 1 to 9 of Luu & Stocker 2018 from their data, and Fig. 10 by simulation."""

import numpy as np
import pandas as pd

import ppcnet
from ppcnet.analysis.bias import correct_trials
from ppcnet.analysis.figures.charts import chart, densities
from ppcnet.analysis.figures.estimate_fits import inconsistent_shares
from ppcnet.analysis.inference.jobs import Fit
from ppcnet.analysis.inference.results import Fits
from ppcnet.studies.running import Study

STIMULI = list(range(-21, 22, 3))
EDGES = np.arange(-40, 41, 2)


def run(study: Study) -> None:
    options = study.size(["fit.starts=1"], [])
    fits = study.fit("self-consistent", "luu2018", [*options, "fit.as_published=true"])
    title = "Figs. 1 and 3 to 7: data and fits"
    study.add("fits", title, leads(fits), fits.readable_comparison, **fits.figures)
    if not study.quick:
        default = study.fit("self-consistent", "luu2018")
        title = "The same with guesses and biases, as fit has them by default"
        study.add("default", title, leads(default), default.readable_comparison)
    own = [fit for fit in fits.fits if fit.model == "self-consistent"]
    parameters(study, own)
    given_against_chosen(study, own[-1])
    inconsistency(study, own)
    simulations(study)


def leads(fits: Fits) -> str:
    lead = fits.comparison["log_likelihood"]
    return (
        f"On average the self-consistent observer leads the independent one by "
        f"{lead['independent']:.0f} in log likelihood, and the one without memory noise by "
        f"{lead['no-memory']:.0f}. Motor noise is as the authors measured it."
    )


def parameters(study: Study, fits: list[Fit]) -> None:
    names = [*fits[0].of_kind("sigma_sensory"), "sigma_memory", "sigma_motor", "prior_width"]
    table = (
        pd.DataFrame({fit.subject.title: fit.row for fit in fits})
        .T[names]
        .astype(float)
        .rename_axis("subject")
    )
    first, later = (fit.row["prior_width"] for fit in fits if fit.subject.name == "combined")
    tidy = table.reset_index().melt("subject", var_name="parameter", value_name="degrees")
    finding = (
        f"The combined subject's prior is {first:.0f}° wide, and {later:.0f}° once the ±21° range "
        "is shown."
    )
    figure = chart(
        tidy,
        "Sensory noise should rise with the stimulus noise for everyone.",
        "subject",
        "degrees",
        "parameter",
    )
    study.add("parameters", "Figs. 4b and 7c: fitted parameters (°)", finding, table, values=figure)


def given_against_chosen(study: Study, fit: Fit) -> None:
    rows = []
    for trials, _, predicted in fit.predicted[0]:
        name = "given" if predicted.design.given else "chosen"
        rows += [
            correct_trials(trials).assign(category=f"{name}, data"),
            predicted.table.assign(category=f"{name}, model"),
        ]
    table = pd.concat(rows).rename(columns={"bias": "bias (°)"})
    table["distance (°)"] = table["stimulus"].abs()
    means = table.pivot_table("bias (°)", "distance (°)", "category")
    at_zero = "; ".join(f"{name} {bias:.1f}°" for name, bias in means.loc[0].items())
    caption = "Near the boundary a given category should repel a little less than one's own choice."
    figure = chart(
        table, caption, "distance (°)", "bias (°)", "category", dots=["given, data", "chosen, data"]
    )
    study.add(
        "given",
        "Fig. 7b: bias (°) in Experiments 2 and 3",
        f"At the boundary: {at_zero}.",
        means,
        bias=figure,
    )


def inconsistency(study: Study, fits: list[Fit]) -> None:
    maps, curves = {}, []
    for fit in fits:
        for trials, _, predicted in fit.predicted[0]:
            experiment = "1" if fit.subject.group == "1" else "3" if predicted.design.given else "2"
            if fit.subject.name == "combined":
                column, density = f"Experiment {experiment}", predicted.observed_density.mean(0)
                against = np.outer([-1, 1], predicted.reports) < 0
                maps["data", column] = histogram(trials.query("inconsistent"))
                maps["model", column] = pd.DataFrame(
                    (density * against).sum(1).T, predicted.reports, predicted.stimuli
                )
            elif experiment != "3":
                expected = (
                    100 * predicted.table.groupby("stimulus")["inconsistent_unconditioned"].mean()
                )
                observed = 100 * trials.groupby("stimulus")["inconsistent"].mean()
                for name, share in (("without conditioning", expected), ("observed", observed)):
                    curves.append(
                        share.rename("inconsistent (%)")
                        .rename_axis("stimulus (°)")
                        .reset_index()
                        .assign(trials=name)
                    )
    table = pd.DataFrame(
        {fit.subject.title: 100 * inconsistent_shares(fit) for fit in fits}
    ).T.rename_axis("subject")
    table["memory noise (°)"] = [fit.values["sigma_memory"] for fit in fits]
    table = table[[fit.subject.name != "combined" for fit in fits]]
    people = [fit.subject.name for fit in fits if not fit.subject.pooled]
    r = table.groupby(people).mean().corr()["memory noise (°)"]
    finding = (
        f"Across subjects, memory noise correlates {r['unconditioned']:.2f} with the "
        "inconsistency expected "
        f"without conditioning, and {r['observed']:.2f} with that observed."
    )
    tidy = table.melt(
        "memory noise (°)", ["observed", "unconditioned"], "trials", "inconsistent (%)"
    )
    study.add(
        "inconsistent",
        "Figs. 8 and 9: inconsistent trials (%)",
        finding,
        table,
        where=densities(
            maps,
            "Fig. 8a: lapses copy the usual pattern, and motor noise adds trials near the "
            "boundary.",
        ),
        stimulus=chart(
            pd.concat(curves),
            "Fig. 9a and b: only the prediction should peak at the boundary.",
            "stimulus (°)",
            "inconsistent (%)",
            "trials",
        ),
        memory=chart(
            tidy,
            "Fig. 9c: only the prediction should grow with memory noise.",
            "memory noise (°)",
            "inconsistent (%)",
            "trials",
            dots=["observed", "unconditioned"],
        ),
    )


def simulations(study: Study) -> None:
    def simulated(observer: str, *changes: str) -> pd.DataFrame:
        design = [f"task.stimuli={STIMULI}", "task.sigma_sensory=5.5", *changes]
        return histogram(
            pd.DataFrame(
                ppcnet.simulate("self-consistent", design, trials=100_000, observer=observer)
            )
        )

    basic = {
        ("", name): simulated(name, "task.sigma_memory=0")
        for name in ("independent", "self-consistent")
    }
    figure = densities(
        basic, "With no memory or motor noise, conditioning alone opens a gap at the boundary."
    )
    study.add(
        "basic",
        "Fig. 2: the two observers",
        "Simulated at 5.5° of sensory noise.",
        None,
        estimates=figure,
    )
    variants = {
        "boundary shown": "boundary_shifts=0",
        "hidden, σ_b = 8°": "sigma_boundary=8",
        "shifted −6°": "boundary_shifts=-6",
        "shifted +6°": "boundary_shifts=6",
    }
    maps = {
        ("", name): simulated("self-consistent", "task.sigma_motor=3.6", f"task.{change}")
        for name, change in variants.items()
    }
    figure = densities(
        maps, "A remembered boundary blurs the two modes, and a shifted one carries the gap along."
    )
    finding = (
        "Simulated at the authors' example values. The data of Zamboni et al. 2016 are not used."
    )
    study.add("boundary", "Fig. 10: hidden and shifted boundaries", finding, None, estimates=figure)


def histogram(trials: pd.DataFrame) -> pd.DataFrame:
    counts = {
        s: np.histogram(trials["estimate"][trials["stimulus"] == s], EDGES)[0] for s in STIMULI
    }
    return pd.DataFrame(counts, EDGES[1:] - 1)
