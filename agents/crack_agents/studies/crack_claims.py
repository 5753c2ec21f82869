"""The numbers and orderings that the CRACK paper states."""

from collections.abc import Callable
from functools import partial

from crack_agents.studies.verdicts import (
    Claim,
    Results,
    Verdict,
    all_of,
    at_least,
    below,
    descending,
    drop,
    drops_by,
    gains,
    matching,
)

OUTAGE, SECRECY = "secrecy_outage", "secrecy_rate"
BLIND, INFORMED = "blind CRACK", "knowledge-driven CRACK"


def both(check: Callable[[Results, str], Verdict]) -> Callable[[Results], Verdict]:
    """A check that must hold for MRT and for ZF."""
    return lambda r: all_of({precoder: check(r, precoder) for precoder in ("MRT", "ZF")})


def learns_more(statement: str, better: str, worse: str) -> Claim:
    """One learner of Fig. 11 ends with a higher reward than another."""

    def check(r: Results) -> Verdict:
        return descending(r("training", better, metric="reward"), r("training", worse, metric="reward"))

    return Claim("crack-11", f"{statement} (final reward)", "yes", check)


def beats_unattacked_mrt(r: Results, elements: int) -> Verdict:
    """Fig. 12's comparison, at one size of the surface."""
    return descending(r(BLIND, "SecureCoder", elements), r(BLIND, "MRT, no attack", elements))


# fmt: off
CLAIMS = [
    Claim("crack-4", "Even the mildest static surface lowers the sum rate", "yes",
          both(lambda r, p: descending(r(p, "no attack"), max(r.each(p, "NR-RIS"))))),
    Claim("crack-4", "ZF loses a larger share than MRT", "yes",
          lambda r: descending(*(drop(r(p, "NR-RIS"), r(p, "no attack")) for p in ("ZF", "MRT")))),
    Claim("crack-5", "The sum rate falls with N (8, 64, 256; M = 32)", "yes",
          both(lambda r, p: descending(*(r(p, "M = 32", n) for n in (8, 64, 256))))),
    Claim("crack-5", "MRT's drop at M = 128, N = 256", "about 90%",
          lambda r: drops_by(r("MRT", "M = 128", 256), r("MRT", "M = 128, no attack", 256), 0.90)),
    Claim("crack-5", "ZF's drop at M = 128, N = 256", "about 92%",
          lambda r: drops_by(r("ZF", "M = 128", 256), r("ZF", "M = 128, no attack", 256), 0.92)),
    Claim("crack-6", "Past some point, more antennas do not help, read as the sum rate (M = 128, 256)", "yes",
          both(lambda r, p: matching(r(p, "exponent 2", 128), r(p, "exponent 2", 256)))),
    Claim("crack-6", "The same, read as the share of the rate lost (M = 256, 64)", "yes",
          both(lambda r, p: at_least(*(drop(r(p, "exponent 2", m), r(p, "no attack", m)) for m in (256, 64))))),
    Claim("crack-6", "More BS-RIS path loss weakens the attack (exponents 3, 2.5, 2; M = 32)", "yes",
          both(lambda r, p: descending(*(r(p, f"exponent {e}", 32) for e in (3, 2.5, 2))))),
    Claim("crack-7", "Blocks of 2 attack less than blocks of 8", "yes",
          both(lambda r, p: descending(r(p, "NR-RIS", 2), r(p, "NR-RIS", 8)))),
    Claim("crack-7", "Blocks of 8 match full pairing, read as the sum rate under attack", "yes",
          both(lambda r, p: matching(r(p, "NR-RIS", 8), r(p, "NR-RIS", 128)))),
    Claim("crack-7", "The same, read as the share of the rate lost", "yes",
          both(lambda r, p: matching(*(drop(r(p, "NR-RIS", n), r(p, "no attack", n)) for n in (8, 128))))),
    Claim("crack-8", "NR-RIS leaves less rate than the best of ND-RIS and D-RIS 1 to 3 (N = 128)", "yes",
          both(lambda r, p: descending(
              min(r(p, s, 128) for s in ("ND-RIS", "D-RIS 1", "D-RIS 2", "D-RIS 3")), r(p, "NR-RIS", 128)))),
    Claim("crack-8", "ND-RIS, D-RIS 1 and D-RIS 3 coincide (N = 128)", "yes",
          both(lambda r, p: matching(*(r(p, s, 128) for s in ("ND-RIS", "D-RIS 1", "D-RIS 3"))))),
    Claim("crack-8", "The blind attack leaves more rate than the heuristic (N = 128)", "yes",
          both(lambda r, p: descending(r(p, "NR-RIS", 128), r(p, "heuristic", 128)))),
    Claim("crack-9", "Without attack, ZF's outage is near zero (under 0.01)", "yes",
          lambda r: below(r("ZF", "M = 32, no attack", 128, OUTAGE), 0.01)),
    Claim("crack-9", "The secrecy rate falls with N (8, 256; M = 128)", "yes",
          both(lambda r, p: descending(r(p, "M = 128", 8, SECRECY), r(p, "M = 128", 256, SECRECY)))),
    Claim("crack-9", "Outage rises with N (256, 8; M = 128)", "yes",
          both(lambda r, p: descending(r(p, "M = 128", 256, OUTAGE), r(p, "M = 128", 8, OUTAGE)))),
    Claim("crack-10", "More antennas defeat the jammer: outage falls (M = 8, 256)", "yes",
          both(lambda r, p: descending(r(p, "jammer", 8, OUTAGE), r(p, "jammer", 256, OUTAGE)))),
    Claim("crack-10", "Against the jammer, outage nears zero (under 0.05 at M = 256)", "yes",
          both(lambda r, p: below(r(p, "jammer", 256, OUTAGE), 0.05))),
    Claim("crack-10", "They do not defeat CRACK: its outage is above the jammer's at M = 256", "yes",
          both(lambda r, p: descending(r(p, "NR-RIS", 256, OUTAGE), r(p, "jammer", 256, OUTAGE)))),
    learns_more("SecureCoder beats PPO", "SecureCoder", "PPO"),
    learns_more("PPO beats SAC", "PPO", "SAC"),
    learns_more("The CNN adds, with replay", "SecureCoder", "no CNN"),
    learns_more("The CNN adds, without replay", "CNN-PPO (no replay)", "no CNN, no replay"),
    learns_more("Replay adds, with the CNN", "SecureCoder", "CNN-PPO (no replay)"),
    learns_more("Replay adds, without the CNN", "no CNN", "no CNN, no replay"),
    *(Claim("crack-12", f"SecureCoder under attack beats MRT without attack (N = {n})", "yes",
            partial(beats_unattacked_mrt, elements=n))
      for n in (32, 128, 256)),
    Claim("crack-12", "SecureCoder's gain over ZF at N = 256", "nearly 300%",
          lambda r: gains(r(BLIND, "SecureCoder", 256), r(BLIND, "ZF", 256), 3.0)),
    Claim("crack-12", "From N = 32 to 256, ZF loses a larger share than SecureCoder", "yes",
          lambda r: descending(*(drop(r(BLIND, s, 256), r(BLIND, s, 32)) for s in ("ZF", "SecureCoder")))),
    Claim("crack-12", "SecureCoder does as well against D-RIS 2 as against CRACK (N = 128)", "similar",
          lambda r: matching(r("D-RIS 2", "SecureCoder", 128), r(BLIND, "SecureCoder", 128))),
    Claim("crack-13", "At N = 256, SecureCoder keeps more secrecy rate than ZF and MRT", "yes",
          lambda r: descending(*(r(INFORMED, s, 256, SECRECY) for s in ("SecureCoder", "ZF", "MRT")))),
    Claim("crack-13", "At N = 256, SecureCoder's outage is low (under 0.05)", "yes",
          lambda r: below(r(INFORMED, "SecureCoder", 256, OUTAGE), 0.05)),
]
# fmt: on
