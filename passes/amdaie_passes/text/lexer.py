"""xDSL's lexer, with a short cut for the common tokens."""

import re

from xdsl.utils.lexer import Span, Token
from xdsl.utils.mlir_lexer import MLIRLexer, MLIRToken, MLIRTokenKind

_COMMON_TOKEN = re.compile(
    r"""(?:\s+|//[^\n]*)*+
    (?: (?P<BARE_IDENT>[a-zA-Z_][\w$.]*) | (?P<PERCENT_IDENT>%(?:\d+|[a-zA-Z$._-][\w$.-]*))
      | (?P<INTEGER_LIT>\d++(?![.x]))
      | (?P<COMMA>,) | (?P<COLON>:) | (?P<EQUAL>=) | (?P<LESS><) | (?P<GREATER>>)
      | (?P<L_PAREN>\() | (?P<R_PAREN>\)) | (?P<L_SQUARE>\[) | (?P<R_SQUARE>\]) | (?P<R_BRACE>\})
    )""",
    re.VERBOSE | re.ASCII,
)
_KINDS = {number: MLIRTokenKind[name] for name, number in _COMMON_TOKEN.groupindex.items()}


class Lexer(MLIRLexer):
    # Possessive: xDSL's pattern backtracks exponentially on a string that is never closed.
    _unescaped_characters_regex = re.compile(r'"(?:[^"\\\n\v\f]++|\\["nt\\]|\\[0-9A-Fa-f]{2})*+"')

    def lex(self) -> MLIRToken:
        match = _COMMON_TOKEN.match(self.input.content, self.pos)
        if match is None or (group := match.lastindex) is None:
            return super().lex()
        start, self.pos = match.span(group)
        return Token(_KINDS[group], Span(start, self.pos, self.input))
