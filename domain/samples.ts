// Shown in the API documentation, rendered by `bookstore preview`, and used to try templates at start.

export const exampleOrder = {
  id: '1042',
  customer: { email: 'ada@example.com', name: 'Ada Lovelace', locale: 'en' },
  currency: 'EUR',
  items: [
    { isbn: '9780262510875', title: 'Structure and Interpretation of Computer Programs', quantity: 2, unitPrice: 4599 },
    { isbn: '9780141439471', title: 'Frankenstein', quantity: 1, unitPrice: 899 },
  ],
  adjustments: [
    { label: 'Shipping', amount: 390 },
    { label: 'VAT 7%', amount: 686, included: true },
  ],
  total: 10487,
  reference: 'A-1042',
  shippingAddress: ["12 St James's Square", 'London SW1Y 4JH'],
};

export const exampleShipment = {
  id: 'p1',
  carrier: 'DHL',
  trackingNumber: '00340434161094042557',
  trackingUrl: 'https://tracking.example/00340434161094042557',
  items: [{ title: 'Frankenstein', quantity: 1 }],
};

export const exampleCancellation = { reason: 'The title is out of print.' };

export function exampleEvent<Type extends string>(type: Type, locale = 'en'): ExampleEvent<Type> {
  return {
    version: 1,
    type,
    occurredAt: '2027-01-02T12:00:00.000Z',
    order: { ...exampleOrder, customer: { ...exampleOrder.customer, locale } },
    ...(type === 'order.shipped' && { shipment: exampleShipment }),
    ...(type === 'order.cancelled' && { cancellation: exampleCancellation }),
  };
}

// An OrderEvent. That type cannot be named here, because the schemas import these examples.
interface ExampleEvent<Type> {
  version: 1;
  type: Type;
  occurredAt: string;
  order: typeof exampleOrder;
  shipment?: typeof exampleShipment;
  cancellation?: typeof exampleCancellation;
}
