"""The fixed words in Chinese. Terms follow Zhou Zhihua's *Machine Learning* where it has one."""

from sapwood.explain.chinese import browser, comparison, editor, files, report, summary, tree

CHINESE = tree.WORDS | comparison.WORDS | files.WORDS | summary.WORDS | report.WORDS | editor.WORDS | browser.WORDS
