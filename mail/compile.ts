// liquidjs runs a generator for every node of a template, which costs more than all else that a mail needs.
// A template made only of the common nodes is turned into closures once; liquidjs still evaluates its expressions.
import {
  AssignTag,
  CommentTag,
  type Context,
  evalToken,
  ForTag,
  IfTag,
  IncludeTag,
  InlineCommentTag,
  isTruthy,
  type Liquid,
  Output,
  type Template,
  TypeGuards,
  toValueSync,
  UnlessTag,
  type Value,
} from 'liquidjs';

export type Compiled = (context: Context) => string;

class Uncommon extends Error {}

/** Undefined if the template, or a partial of it, has a node that only liquidjs can render. */
export function compile(liquid: Liquid, nodes: Template[]): Compiled | undefined {
  const open = new Set<Template>();

  function sequence(nodes: Template[] = []): Compiled {
    const steps = nodes.map((node) => {
      if (open.has(node)) throw new Uncommon();
      open.add(node);
      const step = single(node);
      open.delete(node);
      return step;
    });
    return (context) => {
      let output = '';
      for (const step of steps) output += typeof step === 'string' ? step : step(context);
      return output;
    };
  }

  function single(node: Template): Compiled | string {
    if (TypeGuards.isHTMLToken(node.token)) return node.token.getContent();
    if (node instanceof CommentTag || node instanceof InlineCommentTag) return '';
    // `forloop` is kept by liquidjs's own `for`.
    if (/forloop/.test(node.token.getText())) throw new Uncommon();
    if (node instanceof Output) return output(node);
    if (node instanceof AssignTag) return (context) => interpret(node, context);
    if (node instanceof IfTag || node instanceof UnlessTag) return condition(node);
    if (node instanceof ForTag && Object.keys(node.hash.hash).length === 0) return loop(node);
    if (node instanceof IncludeTag && /^\s*(['"])[^'"{]+\1\s*$/.test(node.token.args)) {
      return sequence(toValueSync(node.children(true, true)));
    }
    throw new Uncommon();
  }

  function interpret(node: Template, context: Context): string {
    return toValueSync(liquid.renderer.renderTemplates([node], context));
  }

  function output(node: Output): Compiled {
    return (context) => {
      const value = evaluate(node.value, context);
      if (typeof value === 'string') return value;
      return typeof value === 'number' ? `${value}` : interpret(node, context);
    };
  }

  function condition(node: IfTag | UnlessTag): Compiled {
    const branches = node.branches.map(({ value, templates }, index) => {
      if (/forloop/.test(textOf(value))) throw new Uncommon();
      return { value, wanted: index > 0 || node instanceof IfTag, body: sequence(templates) };
    });
    const otherwise = sequence(node.elseTemplates);
    return (context) => {
      for (const { value, wanted, body } of branches) {
        if (isTruthy(evaluate(value, context), context) === wanted) return body(context);
      }
      return otherwise(context);
    };
  }

  function loop(node: ForTag): Compiled {
    const body = sequence(node.templates);
    const otherwise = sequence(node.elseTemplates);
    return (context) => {
      const members = toValueSync(evalToken(node.collection, context));
      if (!Array.isArray(members)) return members === undefined ? otherwise(context) : interpret(node, context);
      if (members.length === 0) return otherwise(context);
      const scope = Object.create(null);
      let output = '';
      context.push(scope);
      for (const member of members) {
        scope[node.variable] = member;
        output += body(context);
      }
      context.pop();
      return output;
    };
  }

  try {
    return sequence(nodes);
  } catch (error) {
    if (error instanceof Uncommon) return undefined;
    throw error;
  }
}

function evaluate(value: Value, context: Context): unknown {
  return toValueSync(value.value(context, false));
}

function textOf(value: Value): string {
  return value.initial.postfix.map((token) => token.getText()).join();
}
